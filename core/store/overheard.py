"""The messages of a thread that were not for the bot, or were edited, and that its next request will bring.

Only their refs are kept. Their words stay on the platform, where people may still edit or delete them.
"""

from collections.abc import Collection

import sqlalchemy as sa

from core.store.tables import overheard
from core.values import Thread


class OverheardStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def add(self, thread: Thread, ref: str, sent_at: int | None) -> None:
        """An edit has no `sent_at`. A message that is listed already stays as it is."""
        if not self._db.scalar(sa.select(overheard.c.ref).filter_by(thread_id=thread.id, ref=ref)):
            self._db.execute(overheard.insert().values(thread_id=thread.id, ref=ref, sent_at=sent_at))

    def before(self, thread: Thread, sent_at: int) -> dict[str, bool]:
        """Returns whether each message is listed for an edit, by its ref."""
        is_edit = overheard.c.sent_at.is_(None)
        query = sa.select(overheard.c.ref, is_edit).filter_by(thread_id=thread.id)
        rows = self._db.execute(query.where(is_edit | (overheard.c.sent_at < sent_at)))
        return {ref: bool(was_edited) for ref, was_edited in rows}

    def remove(self, thread: Thread, refs: Collection[str]) -> None:
        self._db.execute(overheard.delete().where(overheard.c.thread_id == thread.id, overheard.c.ref.in_(refs)))
