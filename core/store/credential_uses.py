"""Each request to the host of a credential. They are too many for the threads' logs, and some have no thread."""

import time
from datetime import datetime

import sqlalchemy as sa

from core.store.tables import credential_uses as uses
from core.values import Person, Value

_INSERT = uses.insert().returning(uses.c.id)
_UPDATE = uses.update().where(uses.c.id == sa.bindparam("use"))


class CredentialUse(Value):
    id: int = 0
    at: float
    channel: str
    thread_id: str | None
    task: int | None
    credential: str
    host: str
    summary: str
    is_write: bool
    approval: str = "not needed"  # The others are pending, approved, denied, expired or withdrawn.
    card: int | None = None  # The seq of its card, or of the clearance of the command that covers it.
    decided_by: tuple[Person, ...] = ()
    status: str | None = None
    held_until: float | None = None  # The process that holds it keeps moving this on. Once it is past, that has died.


class CredentialUseStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def add(self, use: CredentialUse) -> CredentialUse:
        number = self._db.scalar(_INSERT, use.model_dump(mode="json", exclude={"id"}))
        return use.model_copy(update={"id": number})

    def set_status(self, use_id: int, status: str) -> None:
        self._db.execute(_UPDATE, {"use": use_id, "status": status})

    def hold_until(self, use_id: int, moment: float) -> None:
        self._db.execute(_UPDATE.where(uses.c.held_until.is_not(None)), {"use": use_id, "held_until": moment})

    def end_hold(self, use_id: int, approval: str, decided_by: tuple[Person, ...]) -> None:
        people = [person.model_dump() for person in decided_by]
        self._db.execute(_UPDATE, {"use": use_id, "approval": approval, "decided_by": people, "held_until": None})

    def held(self) -> list[CredentialUse]:
        return self._select(uses.c.held_until > 0)

    def count_held(self, channel: str) -> int:
        return len(self._select(uses.c.held_until > time.time(), uses.c.channel == channel))

    def count_under(self, thread_id: str, card: int, summary: str) -> int:
        """Returns how often that approval has let such a write through."""
        return len(self._select(uses.c.thread_id == thread_id, uses.c.card == card, uses.c.summary == summary))

    def all(self, channel: str | None, since: datetime | None) -> list[CredentialUse]:
        conditions = [uses.c.channel == channel] if channel else []
        if since:
            conditions.append(uses.c.at >= since.timestamp())
        return self._select(*conditions)

    def delete_before(self, moment: float) -> None:
        self._db.execute(uses.delete().where(uses.c.at < moment, uses.c.held_until.is_(None)))

    def _select(self, *conditions: sa.ColumnElement[bool]) -> list[CredentialUse]:
        return [CredentialUse(**row) for row in self._db.execute(sa.select(uses).where(*conditions)).mappings()]
