"""The threads that are running a task, or waiting to, in the order that they asked."""

from dataclasses import dataclass

import sqlalchemy as sa

from core.store.tables import task_slots
from core.values import Thread


@dataclass(frozen=True)
class Slot:
    thread_id: str
    channel: str
    channel_limit: int
    is_running: bool
    is_standing: bool = False


class SlotStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def all(self) -> list[Slot]:
        rows = self._db.execute(sa.select(task_slots).order_by(task_slots.c.id))
        return [Slot(row.thread_id, row.channel, row.most, row.is_running, row.is_standing) for row in rows]

    def has(self, thread: Thread) -> bool:
        return self._db.scalar(sa.select(task_slots.c.id).filter_by(thread_id=thread.id)) is not None

    def add(self, thread: Thread, channel_limit: int, is_standing: bool) -> None:
        row = {"thread_id": thread.id, "channel": thread.channel, "most": channel_limit, "is_running": False}
        self._db.execute(task_slots.insert(), row | {"is_standing": is_standing})

    def update(self, thread: Thread, channel_limit: int, is_standing: bool) -> None:
        row = task_slots.update().filter_by(thread_id=thread.id)
        self._db.execute(row.values(most=channel_limit, is_standing=is_standing))

    def mark_running(self, thread_id: str) -> None:
        self._db.execute(task_slots.update().filter_by(thread_id=thread_id).values(is_running=True))

    def delete(self, thread: Thread) -> None:
        self._db.execute(task_slots.delete().filter_by(thread_id=thread.id))
