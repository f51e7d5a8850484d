"""Named values that all of the bot's processes share."""

import time
from collections.abc import Callable

import sqlalchemy as sa

from core.store.tables import facts


class FactStore:
    def __init__(self, connection: sa.Connection, lock: Callable[[str], None]) -> None:
        self._db = connection
        self._lock = lock

    def set_default(self, name: str, value: str) -> str:
        """Stores the value unless the fact has one already, and returns the one that it has."""
        self._lock("facts")
        stored: str | None = self._db.scalar(sa.select(facts.c.value).filter_by(name=name))
        if stored is not None:
            return stored
        self._db.execute(facts.insert().values(name=name, value=value))
        return value

    def set(self, name: str, value: str) -> None:
        self._lock("facts")
        self._db.execute(facts.delete().filter_by(name=name))
        self._db.execute(facts.insert().values(name=name, value=value))

    def check_writable(self) -> None:
        """This writes, since a full disk can still be read."""
        self.set("probed_at", str(time.time()))
