"""A thread as a file that needs nothing else: a web page, or an asciicast."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from core.events import Event
from core.reports.export.cast import cast
from core.reports.export.page import page
from core.reports.export.story import story
from core.text.masking.content import masked
from core.text.masking.masker import Masker
from core.values import Thread

Format = Literal["html", "cast"]


def export(
    thread: Thread, logs: Sequence[Sequence[Event]], form: Format, masker: Masker, until: datetime | None = None
) -> bytes | None:
    """None if nothing has happened in it."""
    shown = [[masked(event, masker.hide) for event in log if not until or event.at <= until] for log in logs]
    if not (told := story(thread, shown)).entries:
        return None
    return (page if form == "html" else cast)(told).encode()
