"""Exports one thread, with its manual commands and asides."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Literal

from core.events import ActionEnded, Event, FileReceived
from core.reports.export.cast import render_cast
from core.reports.export.page import render_page
from core.reports.export.story import build_story
from core.store.database import Database
from core.store.transaction import Transaction
from core.text.masking.content import masked
from core.text.masking.masker import Masker
from core.values import Blobs, Thread

Format = Literal["html", "cast"]


async def export_thread(
    database: Database, thread: Thread, file_format: Format, masker: Masker, until: datetime | None = None
) -> bytes | None:
    """Returns None if nothing has happened in the thread."""
    logs = await database.run(partial(_read_logs, thread=thread))
    if until:
        logs = [[event for event in log if event.at <= until] for log in logs]
    blobs = await database.run(lambda db: db.blobs.read(thread, _picture_ids(logs[0])))
    return await asyncio.to_thread(render, thread, logs, file_format, masker, blobs)


def render(
    thread: Thread, logs: Sequence[Sequence[Event]], file_format: Format, masker: Masker, blobs: Blobs
) -> bytes | None:
    """The first log is the thread's own, and the others are those of its manual commands and asides."""
    story = build_story(thread, [[masked(event, masker.hide) for event in log] for log in logs])
    if not story.entries:
        return None
    text = render_page(story, blobs) if file_format == "html" else render_cast(story)
    return text.encode()


def _picture_ids(log: Sequence[Event]) -> list[str]:
    visuals = [event.visual for event in log if isinstance(event, FileReceived | ActionEnded) and event.visual]
    return [picture.blob for visual in visuals for picture in visual.pictures]


def _read_logs(db: Transaction, thread: Thread) -> list[list[Event]]:
    return [db.events.after(each, 0) for each in [thread, *db.threads.children(thread)]]
