"""Threads and their events."""

import secrets
import time
from collections.abc import Sequence

import sqlalchemy as sa

from core.events import EVENT, ActionEnded, Ending, Event, Failed, Intervened, Message, Notice, Stopped
from core.store.database import Queries, lock, signal, transaction
from core.store.memory import take_in
from core.store.tables import IS_BUSY, IS_UNFINISHED, events, inbox, keyboards, threads
from core.text.masking.content import masked
from core.text.masking.masker import Masker
from core.values import Thread

_parents = threads.alias("parents")
_PARENTS_REF = sa.select(_parents.c.ref).where(_parents.c.id == threads.c.parent_id).scalar_subquery()
_WITHHELD = {"input": "(withheld)", "output": "(withheld)"}
_COLUMNS = (threads.c.id, threads.c.channel, sa.func.coalesce(_PARENTS_REF, threads.c.ref), threads.c.parent_id)

# Every step runs these, and building a statement takes longer than running it.
_NEXT_SEQ = (
    threads.update()
    .where(threads.c.id == sa.bindparam("thread"))
    .values(last_seq=threads.c.last_seq + 1, active_at=sa.bindparam("now"))
    .returning(threads.c.last_seq)
)
_ADD_EVENT = events.insert()


class Threads(Queries):
    @transaction
    def get(self, db: sa.Connection, channel: str, ref: str) -> Thread:
        return open_thread(db, channel, ref)

    @transaction
    def named(self, db: sa.Connection, name: str) -> list[Thread]:
        """By its own id, or the platform's."""
        return select_threads(db, (threads.c.id == name) | (threads.c.ref == name))

    @transaction
    def latest(self, db: sa.Connection, channel: str) -> Thread | None:
        """The one in which something was last asked."""
        logged = (events.c.thread_id == inbox.c.thread_id) & (events.c.seq == inbox.c.seq)
        asked = sa.select(inbox.c.thread_id).where(inbox.c.channel == channel, logged, events.c.type == "message")
        last = db.scalar(asked.order_by(inbox.c.sent_at.desc()).limit(1))
        return next((thread.main for thread in select_threads(db, threads.c.id == last)), None)

    @transaction
    def with_asides(self, db: sa.Connection, thread: Thread) -> list[list[Event]]:
        """Its log, then theirs."""
        return [read_events(db, each, 0) for each in (thread, *select_threads(db, threads.c.parent_id == thread.id))]

    @transaction
    def all(self, db: sa.Connection, channel: str | None) -> list[Thread]:
        return select_threads(db, threads.c.channel == channel if channel else sa.true())

    @transaction
    def busy(self, db: sa.Connection, channel: str) -> list[Thread]:
        return select_threads(db, threads.c.channel == channel, IS_BUSY)

    @transaction
    def is_hidden(self, db: sa.Connection, thread: Thread, viewer: Thread) -> bool:
        """Whether it is a private thread, of which nothing may show in that other one."""
        return _is_hidden(db, thread, viewer)

    @transaction
    def unfinished(self, db: sa.Connection, platform: str) -> list[Thread]:
        """Those with something left to do or to post."""
        return select_threads(db, threads.c.channel.startswith(f"{platform}:"), IS_UNFINISHED)

    @transaction
    def append(
        self, db: sa.Connection, thread: Thread, new: Sequence[Event], known: int, again: bool = False
    ) -> list[Event]:
        """Returns every event after `known`: the new ones, and any that others added before them."""
        if again:  # The last try may have been committed after all.
            lock(db, thread.channel)
            stored = {(event.type, event.at) for event in read_events(db, thread, known)}
            new = [event for event in new if (event.type, event.at) not in stored]
        if new and isinstance(stopped := new[-1], Stopped):  # With no worker, `serve` may be doing the same.
            lock(db, thread.channel)
            since = read_events(db, thread, known)
            if any(isinstance(event, Stopped) and event.through >= stopped.through for event in since):
                return since
        added = [append_event(db, thread, event) for event in new]
        return added if added and added[0].seq == known + 1 else read_events(db, thread, known)

    @transaction
    def add(self, db: sa.Connection, thread: Thread, event: Event) -> None:
        append_event(db, thread, event)

    @transaction
    def settle(self, db: sa.Connection, thread: Thread, seq: int) -> None:
        """Nothing up to `seq` needs any more work."""
        db.execute(threads.update().where(threads.c.id == thread.id).values(driven_seq=seq))

    @transaction
    def claim_keyboard(self, db: sa.Connection, thread: Thread) -> Thread:
        """Returns the thread that has it. It is free again when that thread's task ends."""
        lock(db, thread.channel)
        if holders := _keyboard_holder(db, thread.channel):
            return holders[0]
        db.execute(keyboards.insert().values(channel=thread.channel, thread_id=thread.id))
        return thread

    @transaction
    def may_be_typing(self, db: sa.Connection, channel: str) -> list[Thread]:
        asides = select_threads(db, threads.c.channel == channel, threads.c.parent_id.is_not(None), IS_BUSY)
        return [*_keyboard_holder(db, channel), *asides]

    @transaction
    def tell(self, db: sa.Connection, channel: str, event: Intervened, source: Thread | None = None) -> None:
        """Logs it for each task that it affects, and once it is over, in the thread that it came from."""
        lock(db, channel)
        affected = [] if event.tool == "run" else _keyboard_holder(db, channel)
        if event.tool == "reset":
            affected = select_threads(db, threads.c.channel == channel, threads.c.parent_id.is_(None), IS_BUSY)
        for each in dict.fromkeys(filter(None, [source if event.status is not None else None, *affected])):
            is_hidden = source and _is_hidden(db, source, each)
            append_event(db, each, event.model_copy(update=_WITHHELD) if is_hidden else event)


def _is_hidden(db: sa.Connection, thread: Thread, viewer: Thread) -> bool:
    is_private = sa.select(threads.c.is_private).filter_by(id=thread.main.id)
    return thread.main.id != viewer.main.id and bool(db.scalar(is_private))


def select_threads(db: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Thread]:
    return [Thread(*row) for row in db.execute(sa.select(*_COLUMNS).where(*conditions))]


def _keyboard_holder(db: sa.Connection, channel: str) -> list[Thread]:
    return select_threads(db, keyboards.c.thread_id == threads.c.id, keyboards.c.channel == channel)


def open_aside(db: sa.Connection, parent: Thread) -> Thread:
    aside = Thread(secrets.token_hex(6), parent.channel, parent.ref, parent.id)
    db.execute(threads.insert().values(id=aside.id, channel=aside.channel, ref=aside.id, parent_id=parent.id))
    return aside


def open_thread(db: sa.Connection, channel: str, ref: str) -> Thread:
    lock(db, channel)
    if found := select_threads(db, threads.c.channel == channel, threads.c.ref == ref):
        return found[0]
    # Random, because it names receipts on hosts that other databases' bots may use too.
    thread = Thread(secrets.token_hex(6), channel, ref)
    db.execute(threads.insert().values(id=thread.id, channel=channel, ref=ref, active_at=int(time.time())))
    return thread


def append_event(db: sa.Connection, thread: Thread, event: Event) -> Event:
    """Returns it as it is stored."""
    lock(db, thread.channel)
    seq = db.execute(_NEXT_SEQ, {"thread": thread.id, "now": int(time.time())}).scalar_one()
    event = _without_secrets(event, db.info["masker"]).model_copy(update={"seq": seq})
    db.execute(
        _ADD_EVENT, {"thread_id": thread.id, "seq": seq, "type": event.type, "data": event.model_dump(mode="json")}
    )
    take_in(db, thread.channel, event)
    if isinstance(event, Ending):
        db.execute(keyboards.delete().where(keyboards.c.thread_id == thread.id))
    db.info["appended"].append((thread, event))
    signal(db, thread, event.type)
    return event


def _without_secrets(event: Event, masker: Masker) -> Event:
    """A command must run as it was written, so what the model says is masked only where it is shown."""
    if isinstance(event, ActionEnded | Intervened | Failed | Stopped | Notice):
        return masked(event, masker.hide)
    if isinstance(event, Message):
        kept = masked(event, masker.hide_tokens)
        return kept.model_copy(update={"had_token": kept.text != event.text})
    return event


def read_events(db: sa.Connection, thread: Thread, after: int | sa.ScalarSelect[int]) -> list[Event]:
    query = sa.select(events.c.data).where(events.c.thread_id == thread.id, events.c.seq > after)
    return [EVENT.validate_python(data) for data in db.scalars(query.order_by(events.c.seq))]


def read_event(db: sa.Connection, thread_id: str, seq: int) -> Event:
    query = sa.select(events.c.data).where(events.c.thread_id == thread_id, events.c.seq == seq)
    return EVENT.validate_python(db.scalar(query))
