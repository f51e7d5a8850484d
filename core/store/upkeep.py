"""What an operator needs from the database: its health, its load, and getting rid of old threads."""

import time
from dataclasses import dataclass

import sqlalchemy as sa

from core.store.database import Queries, lock, transaction
from core.store.tables import IS_UNFINISHED, events, facts, inbox, keyboards, posts, threads, turns

_PRUNED_AT_ONCE = 20  # Few enough for a stop to get in between.


@dataclass(frozen=True)
class Load:
    running: int
    waiting: int
    unposted: int  # Events.


class Upkeep(Queries):
    @transaction
    def probe(self, db: sa.Connection) -> None:
        """A write, since a full disk can still be read."""
        lock(db, "facts")
        db.execute(facts.delete().filter_by(name="probed_at"))
        db.execute(facts.insert().values(name="probed_at", value=str(time.time())))

    @transaction
    def agree_on(self, db: sa.Connection, name: str, proposal: str) -> str:
        """The first proposal stands."""
        lock(db, "facts")
        if (value := db.scalar(sa.select(facts.c.value).filter_by(name=name))) is None:
            db.execute(facts.insert().values(name=name, value=(value := proposal)))
        return str(value)

    @transaction
    def load(self, db: sa.Connection) -> Load:
        states = list(db.scalars(sa.select(turns.c.is_running)))
        behind = sa.select(sa.func.sum(threads.c.last_seq - threads.c.delivered_seq))
        unposted = db.scalar(behind.where(IS_UNFINISHED, ~threads.c.channel.startswith("console:")))
        return Load(states.count(True), states.count(False), int(unposted or 0))

    async def prune(self, days: int) -> int:
        """Deletes the threads that are finished and have been quiet for that long. Returns how many."""
        before = int(time.time()) - days * 86_400
        old = await self._old(before)
        return sum([await self._delete(ids, channel, before) for channel, ids in old])

    @transaction
    def _old(self, db: sa.Connection, before: int) -> list[tuple[str, list[str]]]:
        found: dict[str, list[str]] = {}
        for channel, name in db.execute(sa.select(threads.c.channel, threads.c.id).where(*_is_old(before))):
            found.setdefault(channel, []).append(name)
        return [
            (channel, ids[start : start + _PRUNED_AT_ONCE])
            for channel, ids in found.items()
            for start in range(0, len(ids), _PRUNED_AT_ONCE)
        ]

    @transaction
    def _delete(self, db: sa.Connection, ids: list[str], channel: str, before: int) -> int:
        lock(db, channel)
        ids = list(db.scalars(sa.select(threads.c.id).where(threads.c.id.in_(ids), *_is_old(before))))
        logs = [*ids, *db.scalars(sa.select(threads.c.id).where(threads.c.parent_id.in_(ids)))]
        for table in (events, inbox, posts, keyboards, turns):
            db.execute(table.delete().where(table.c.thread_id.in_(logs)))
        db.execute(threads.delete().where(threads.c.id.in_(logs)))
        return len(ids)


def _is_old(before: int) -> list[sa.ColumnElement[bool]]:
    aside = threads.alias("aside")
    is_live = (aside.c.active_at >= before) | (aside.c.driven_seq < aside.c.last_seq)
    has_live_aside = sa.exists().where(aside.c.parent_id == threads.c.id, is_live)
    return [threads.c.parent_id.is_(None), threads.c.active_at < before, ~IS_UNFINISHED, ~has_live_aside]
