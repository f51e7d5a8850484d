"""Moves the terminal's keyboard between people's browsers, and tells the tasks, the threads and the audit trail."""

import time

from core.events import Intervened, Intervention, KeyboardMoved, Notice
from core.store.links import PrivateLink
from core.store.transaction import Transaction
from core.thread.interventions import record_for_each
from core.thread.log import ThreadLogs

_PRESENCE_SECONDS = 20  # A page whose connection drops, or whose bot restarts, keeps its place for this long.
_IDLE_SECONDS = 300


def stay(db: Transaction, *links: PrivateLink) -> None:
    for link in links:
        db.lock(link.channel)
        db.links.change(link, present_until=time.time() + _PRESENCE_SECONDS)


def note_typing(db: Transaction, link: PrivateLink) -> None:
    db.links.change(link, typed_at=time.time())


def leave(db: Transaction, logs: ThreadLogs, link: PrivateLink) -> None:
    hand_back(db, logs, link)
    db.links.change(link, present_until=0)


def typist_in(db: Transaction, logs: ThreadLogs, channel: str) -> PrivateLink | None:
    """Returns the link that has the keyboard. Someone who has vanished, or has long ceased to type, loses it here."""
    link = db.links.with_keyboard(channel)
    if not link or (link.is_present and time.time() < link.typed_at + _IDLE_SECONDS):
        return link
    hand_back(db, logs, link)
    return None


def take(db: Transaction, logs: ThreadLogs, link: PrivateLink) -> None:
    stay(db, link)
    note_typing(db, link)
    typist = db.links.with_keyboard(link.channel)
    if typist and typist.digest == link.digest:
        return
    if typist:
        _move(db, logs, typist, is_taken=False)
    _move(db, logs, link, is_taken=True)


def hand_back(db: Transaction, logs: ThreadLogs, link: PrivateLink) -> None:
    db.lock(link.channel)
    typist = db.links.with_keyboard(link.channel)
    if typist and typist.digest == link.digest:
        _move(db, logs, link, is_taken=False)


def _move(db: Transaction, logs: ThreadLogs, link: PrivateLink, is_taken: bool) -> None:
    db.links.change(link, has_keyboard=is_taken)
    moved = KeyboardMoved(by=link.person, is_taken=is_taken)
    record_for_each(db, logs, link.channel, Intervened(by=link.person, kind=Intervention.BROWSER, status=moved.deed))
    own_thread = db.threads.by_id(link.thread_id)
    if own_thread:
        logs.record(db, own_thread, moved)
    interrupted = db.threads.by_id(db.keyboards.holder_id(link.channel))
    if is_taken and interrupted and interrupted != own_thread:
        logs.record(db, interrupted, Notice(text=moved.text))
