"""Each thread's events, in order. An `Unreadable` is returned in place of one that is damaged."""

import json
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from core.events import Event, Unreadable
from core.store.tables import events, threads
from core.values import Thread

EVENT: TypeAdapter[Event] = TypeAdapter(Event)

# Every step or stop runs these, and building a statement takes longer than running it.
_NEXT_SEQ = (
    threads.update()
    .where(threads.c.id == sa.bindparam("thread"))
    .values(last_seq=threads.c.last_seq + sa.bindparam("count"), active_at=sa.bindparam("now"))
    .returning(threads.c.last_seq)
)
_NEXT_SEQ_AFTER = _NEXT_SEQ.where(threads.c.last_seq == sa.bindparam("after"))
_INSERT = events.insert()
# The data is parsed here and not by the driver, for which one bad byte would fail the whole query.
_RAW_DATA = sa.cast(events.c.data, sa.Text().with_variant(sa.LargeBinary(), "sqlite"))
_SELECT = sa.select(events.c.seq, events.c.type, _RAW_DATA.label("data"))
_IS_NEW = (events.c.thread_id == threads.c.id) & (events.c.seq > sa.bindparam("after"))
_AFTER = (
    _SELECT.add_columns(threads.c.last_seq)
    .select_from(threads.outerjoin(events, _IS_NEW))
    .where(threads.c.id == sa.bindparam("thread"))
)
_IS_OF_TYPES = events.c.thread_id.in_(sa.bindparam("threads")) & events.c.type.in_(sa.bindparam("types"))
_OF_TYPES = _SELECT.where(_IS_OF_TYPES).order_by(events.c.seq)


class EventStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def append(self, thread: Thread, new: Sequence[Event], right_after: int | None = None) -> list[Event]:
        """Returns the events with their seqs. `ThreadLogs` is the one caller, and does what follows from them.

        With `right_after`, nothing is appended unless that is the seq of the thread's last event.
        """
        values = {"thread": thread.id, "now": int(time.time()), "count": len(new)}
        if right_after is None:
            last_seq = self._db.execute(_NEXT_SEQ, values).scalar_one()
        else:
            last_seq = self._db.scalar(_NEXT_SEQ_AFTER, {**values, "after": right_after})
        if not last_seq:
            return []
        numbered = [event.model_copy(update={"seq": seq}) for seq, event in enumerate(new, last_seq - len(new) + 1)]
        self._db.execute(_INSERT, [_row_of(thread, event) for event in numbered])
        return numbered

    def after(self, thread: Thread, seq: int) -> list[Event]:
        """Returns one event for each later seq, even if its row is gone."""
        rows = self._db.execute(_AFTER, {"thread": thread.id, "after": seq}).all()
        stored = {row.seq: _parse(row) for row in rows if row.seq}
        last_seq = rows[0].last_seq if rows else 0
        log: list[Event] = []
        for number in range(seq + 1, last_seq + 1):
            event = stored.get(number) or Unreadable(seq=number)
            if isinstance(event, Unreadable) and log:
                event = event.model_copy(update={"at": log[-1].at})
            log.append(event)
        return log

    def get(self, thread_id: str, seq: int) -> Event:
        row = self._db.execute(_SELECT.where(events.c.thread_id == thread_id, events.c.seq == seq)).first()
        return _parse(row) if row else Unreadable(seq=seq)

    def of_types(self, thread_ids: Collection[str], types: Collection[str]) -> list[Event]:
        return [_parse(row) for row in self._db.execute(_OF_TYPES, {"threads": list(thread_ids), "types": list(types)})]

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


def _row_of(thread: Thread, event: Event) -> dict[str, Any]:
    return {"thread_id": thread.id, "seq": event.seq, "type": event.type, "data": event.model_dump(mode="json")}


def _parse(row: sa.Row[*tuple[Any, ...]]) -> Event:
    with suppress(ValueError, RecursionError):
        event = EVENT.validate_python(json.loads(row.data))
        if event.seq == row.seq:
            return event
    return Unreadable(seq=row.seq, stored_type=row.type)
