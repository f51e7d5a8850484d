"""Hearing from the other processes through PostgreSQL, and agreeing with them on who posts and who listens."""

import asyncio
import json
import zlib
from collections.abc import Callable
from typing import Any

import psycopg
import sqlalchemy as sa
import structlog

from core.ports.dispatcher import Heed
from core.store.database import SIGNALS, Database, Queries, transaction
from core.store.engines import libpq_arguments
from core.values import Thread

logger = structlog.get_logger()

_TAKE_ROLE = "SELECT pg_try_advisory_lock(hashtextextended(%s, 0))"
# A `serve` that hears a platform shares a lock, which goes with its connection: at a crash or a database's restart.
_HEARING = 0x5E11
_LOOK_SECONDS, _LOOKS_TO_A_PING = 0.1, 10
_WHO_HEARS = sa.text(
    "SELECT objid::bigint FROM pg_locks JOIN pg_database ON database = pg_database.oid "
    f"WHERE datname = current_database() AND locktype = 'advisory' AND classid = {_HEARING} AND objsubid = 2"
)


class PostgresPeers(Queries):
    """Also the workers' `Hearing`."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._arguments = libpq_arguments(database.url)

    async def follow(
        self, heed: Heed, on_change: Callable[[bool], None], role: str | None = None, hears: Callable[[], bool] = bool
    ) -> None:
        while True:
            try:
                async with await psycopg.AsyncConnection.connect(autocommit=True, **self._arguments) as line:
                    try:
                        await self._listen(line, heed, on_change, role, hears)
                    finally:
                        on_change(False)
            except psycopg.Error as error:
                logger.warning("database connection lost", cause=str(error).partition("\n")[0])
            await asyncio.sleep(1)

    async def until_caught_up(self, platform: str) -> None:
        while not await self.is_heard(platform):  # noqa: ASYNC110
            await asyncio.sleep(2 * _LOOK_SECONDS)

    @transaction
    def is_heard(self, db: sa.Connection, platform: str) -> bool:
        return _number_of(platform) in db.scalars(_WHO_HEARS).all()

    async def _listen(
        self,
        line: psycopg.AsyncConnection[Any],
        heed: Heed,
        on_change: Callable[[bool], None],
        role: str | None,
        hears: Callable[[], bool],
    ) -> None:
        await line.execute("SET idle_session_timeout = '10s'")  # A frozen process loses its role.
        await line.execute(f"LISTEN {SIGNALS}")
        on_change(has_role := False)
        says_it_hears = False
        while True:
            if role and not has_role:
                if has_role := await (await line.execute(_TAKE_ROLE, [f"shellhand role {role}"])).fetchone() == (True,):
                    on_change(True)
            else:
                await line.execute("SELECT 1")
            for _ in range(_LOOKS_TO_A_PING):
                if role and hears() != says_it_hears:
                    says_it_hears = not says_it_hears
                    change = "lock" if says_it_hears else "unlock"
                    await line.execute(f"SELECT pg_advisory_{change}_shared({_HEARING}, {_number_of(role)})")
                async for notice in line.notifies(timeout=_LOOK_SECONDS):
                    thread, kind = json.loads(notice.payload)
                    heed(Thread(*thread), kind)


def _number_of(platform: str) -> int:
    return zlib.crc32(platform.encode()) >> 1
