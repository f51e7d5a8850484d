"""The notes that each channel has asked the bot to keep."""

import sqlalchemy as sa

from core.store.tables import notes


class NoteStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def of(self, channel: str) -> tuple[str, ...]:
        return tuple(self._db.scalars(sa.select(notes.c.text).filter_by(channel=channel).order_by(notes.c.id)))

    def add(self, channel: str, text: str) -> None:
        self._db.execute(notes.insert().values(channel=channel, text=text))

    def delete(self, channel: str, text: str) -> None:
        self._db.execute(notes.delete().filter_by(channel=channel, text=text))
