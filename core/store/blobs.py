"""The bytes of each thread's pictures, which events name by an id."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa

from core.store.tables import blobs
from core.values import Thread


class BlobStore:
    def __init__(self, connection: sa.Connection) -> None:
        self._db = connection

    def add(self, thread: Thread, new: Mapping[str, bytes]) -> None:
        """An id always stands for the same bytes."""
        known = set(self._db.scalars(sa.select(blobs.c.id).where(_are(thread, new))))
        if rows := [{"thread_id": thread.id, "id": key, "data": new[key]} for key in new.keys() - known]:
            self._db.execute(blobs.insert(), rows)

    def read(self, thread: Thread, ids: Collection[str]) -> dict[str, bytes]:
        rows = self._db.execute(sa.select(blobs.c.id, blobs.c.data).where(_are(thread, ids)))
        return {row.id: row.data for row in rows}


def _are(thread: Thread, ids: Collection[str]) -> sa.ColumnElement[bool]:
    return (blobs.c.thread_id == thread.id) & blobs.c.id.in_(list(ids))
