"""Deletes old threads."""

import time
from collections import defaultdict
from functools import partial

import sqlalchemy as sa

from core.store.database import Database
from core.store.tables import IS_UNFINISHED, blobs, events, inbox, keyboards, overheard, posts, task_slots, threads
from core.store.transaction import Transaction

_BATCH_SIZE = 20  # This is few enough for a stop to get in between.


async def prune(database: Database, days: int) -> int:
    """Deletes the conversations that are finished and have been quiet for that many days. Returns how many."""
    before = int(time.time()) - days * 86_400
    await database.run(lambda db: db.credential_uses.delete_before(before))
    old = await database.run(partial(_old_ids_by_channel, before=before))
    deleted = 0
    for channel, ids in old.items():
        for start in range(0, len(ids), _BATCH_SIZE):
            batch = ids[start : start + _BATCH_SIZE]
            deleted += await database.run(partial(_delete, channel=channel, ids=batch, before=before))
    return deleted


def _old_ids_by_channel(db: Transaction, before: int) -> dict[str, list[str]]:
    found = defaultdict(list)
    for channel, thread_id in db.connection.execute(sa.select(threads.c.channel, threads.c.id).where(_is_old(before))):
        found[channel].append(thread_id)
    return found


def _delete(db: Transaction, channel: str, ids: list[str], before: int) -> int:
    db.lock(channel)
    # A message may have come since the threads were listed.
    still_old = db.connection.scalars(sa.select(threads.c.id).where(threads.c.id.in_(ids), _is_old(before))).all()
    children = db.connection.scalars(sa.select(threads.c.id).where(threads.c.parent_id.in_(still_old))).all()
    doomed = [*still_old, *children]
    for table in (events, blobs, inbox, overheard, posts, keyboards, task_slots):
        db.connection.execute(table.delete().where(table.c.thread_id.in_(doomed)))
    db.connection.execute(threads.delete().where(threads.c.id.in_(doomed)))
    return len(still_old)


def _is_old(before: int) -> sa.ColumnElement[bool]:
    child = threads.alias("child")
    is_live = (child.c.active_at >= before) | (child.c.driven_seq < child.c.last_seq)
    has_live_child = sa.exists().where(child.c.parent_id == threads.c.id, is_live)
    return sa.and_(threads.c.parent_id.is_(None), threads.c.active_at < before, ~IS_UNFINISHED, ~has_live_child)
