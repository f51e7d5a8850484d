"""Each thread's events, in order."""

import time
from collections.abc import Collection

import sqlalchemy as sa

from core.events import EVENT, Event
from core.store.tables import events, threads
from core.values import Thread

# Every step runs these, and building a statement takes longer than running it.
_NEXT_SEQ = (
    threads.update()
    .where(threads.c.id == sa.bindparam("thread"))
    .values(last_seq=threads.c.last_seq + 1, active_at=sa.bindparam("now"))
    .returning(threads.c.last_seq)
)
_INSERT = events.insert()
_AFTER = (
    sa.select(events.c.data)
    .where(events.c.thread_id == sa.bindparam("thread"), events.c.seq > sa.bindparam("after"))
    .order_by(events.c.seq)
)


class EventStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def append(self, thread: Thread, event: Event) -> Event:
        """Returns the event with its seq. `ThreadLogs.record` is the one caller, and does what follows from it."""
        seq = self._db.execute(_NEXT_SEQ, {"thread": thread.id, "now": int(time.time())}).scalar_one()
        event = event.model_copy(update={"seq": seq})
        row = {"thread_id": thread.id, "seq": seq, "type": event.type, "data": event.model_dump(mode="json")}
        self._db.execute(_INSERT, row)
        return event

    def after(self, thread: Thread, seq: int) -> list[Event]:
        stored = self._db.scalars(_AFTER, {"thread": thread.id, "after": seq})
        return [EVENT.validate_python(data) for data in stored]

    def get(self, thread_id: str, seq: int) -> Event:
        data = self._db.scalar(sa.select(events.c.data).filter_by(thread_id=thread_id, seq=seq))
        return EVENT.validate_python(data)

    def of_types(self, thread_ids: Collection[str], types: Collection[str]) -> list[Event]:
        query = sa.select(events.c.data).where(events.c.thread_id.in_(thread_ids), events.c.type.in_(types))
        return [EVENT.validate_python(data) for data in self._db.scalars(query.order_by(events.c.seq))]

    def open_stops(self, thread_ids: Collection[str]) -> set[tuple[str, int]]:
        """Returns the thread's id and the seq of each stop that no ending of a stop has followed yet."""
        later = events.alias("later")
        is_over = sa.exists().where(
            later.c.thread_id == events.c.thread_id, later.c.seq > events.c.seq, later.c.type == "stopped"
        )
        query = sa.select(events.c.thread_id, events.c.seq).where(
            events.c.thread_id.in_(thread_ids), events.c.type == "stop_requested", ~is_over
        )
        return {(row.thread_id, row.seq) for row in self._db.execute(query)}

    def first_message_seq(self, thread: Thread) -> int | None:
        return self._db.scalars(
            sa.select(sa.func.min(events.c.seq)).filter_by(thread_id=thread.id, type="message")
        ).first()
