"""Which thread's task holds each channel's terminal."""

import sqlalchemy as sa

from core.store.tables import keyboards
from core.values import Thread


class KeyboardStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def holder_id(self, channel: str) -> str | None:
        return self._db.scalars(sa.select(keyboards.c.thread_id).filter_by(channel=channel)).first()

    def give_to(self, thread: Thread) -> None:
        self._db.execute(keyboards.insert().values(channel=thread.channel, thread_id=thread.id))

    def take_from(self, thread: Thread) -> None:
        self._db.execute(keyboards.delete().filter_by(thread_id=thread.id))
