"""Each channel's notes: those that people have asked the bot to keep, and the agent's own."""

from typing import NamedTuple

import sqlalchemy as sa

from core.store.tables import notes

MAX_AGENTS_NOTES = 10  # Every note is sent with every model call.


class KeptNote(NamedTuple):
    text: str
    is_agents: bool


class NoteStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def of(self, channel: str) -> list[KeptNote]:
        query = sa.select(notes.c.text, notes.c.is_agents).filter_by(channel=channel).order_by(notes.c.id)
        return [KeptNote(*row) for row in self._db.execute(query)]

    def add(self, channel: str, text: str) -> None:
        self.delete(channel, text)
        self._db.execute(notes.insert().values(channel=channel, text=text))

    def add_for_agent(self, channel: str, text: str) -> None:
        """Makes room by dropping the agent's oldest note. It never touches one of the team's."""
        if any(note.text == text for note in self.of(channel)):
            return
        self._db.execute(notes.insert().values(channel=channel, text=text, is_agents=True))
        for old in [note for note in self.of(channel) if note.is_agents][:-MAX_AGENTS_NOTES]:
            self.delete(channel, old.text)

    def delete(self, channel: str, text: str) -> None:
        self._db.execute(notes.delete().filter_by(channel=channel, text=text))
