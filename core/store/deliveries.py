"""How much of each log has been posted, and as which messages."""

from dataclasses import dataclass

import sqlalchemy as sa

from core.events import Event
from core.store.database import Queries, lock, transaction
from core.store.tables import posts, threads
from core.store.threads import read_event, read_events
from core.values import Thread


@dataclass(frozen=True)
class Slot:
    """One message of the bot's. A long answer takes several parts."""

    thread: Thread
    seq: int
    part: int = 0

    @property
    def key(self) -> str:
        return f"shellhand-{self.thread.id}-{self.seq}-{self.part}"


@dataclass(frozen=True)
class Attempt:
    ref: str | None = None
    is_first: bool = False


class Deliveries(Queries):
    @transaction
    def pending(self, db: sa.Connection, thread: Thread) -> list[Event]:
        delivered = sa.select(threads.c.delivered_seq).where(threads.c.id == thread.id)
        return read_events(db, thread, delivered.scalar_subquery())

    @transaction
    def advance(self, db: sa.Connection, thread: Thread, seq: int) -> None:
        db.execute(
            threads.update().where(threads.c.id == thread.id, threads.c.delivered_seq < seq).values(delivered_seq=seq)
        )

    @transaction
    def begin(self, db: sa.Connection, slot: Slot) -> Attempt:
        lock(db, slot.thread.channel)
        if row := db.execute(sa.select(posts.c.ref).where(_is(slot))).first():
            return Attempt(ref=row.ref)
        db.execute(posts.insert().values(thread_id=slot.thread.id, seq=slot.seq, part=slot.part))
        return Attempt(is_first=True)

    @transaction
    def abandon(self, db: sa.Connection, slot: Slot) -> None:
        """It certainly did not arrive."""
        db.execute(posts.delete().where(_is(slot)))

    @transaction
    def finish(self, db: sa.Connection, slot: Slot, ref: str) -> None:
        db.execute(posts.update().where(_is(slot)).values(ref=ref))

    @transaction
    def posted(self, db: sa.Connection, slot: Slot) -> tuple[Event, str | None]:
        """The slot's event, and the ref of its message."""
        return read_event(db, slot.thread.id, slot.seq), db.scalar(sa.select(posts.c.ref).where(_is(slot)))

    @transaction
    def event_of(self, db: sa.Connection, thread: Thread, ref: str) -> Event | None:
        """The event whose first message this is."""
        seq = db.scalar(sa.select(posts.c.seq).filter_by(thread_id=thread.id, ref=ref, part=0))
        return read_event(db, thread.id, seq) if seq else None

    @transaction
    def is_known(self, db: sa.Connection, thread: Thread, ref: str) -> bool:
        found = sa.select(posts.c.seq).join(threads).where(posts.c.ref == ref, threads.c.channel == thread.channel)
        return bool(db.scalar(found))

    @transaction
    def is_posting(self, db: sa.Connection, channel: str) -> bool:
        unanswered = sa.select(posts.c.seq).join(threads).where(posts.c.ref.is_(None), threads.c.channel == channel)
        return bool(db.scalar(unanswered))


def _is(slot: Slot) -> sa.ColumnElement[bool]:
    return (posts.c.thread_id == slot.thread.id) & (posts.c.seq == slot.seq) & (posts.c.part == slot.part)
