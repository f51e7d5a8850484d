"""Hearing from the other processes through PostgreSQL, and agreeing with them on who posts."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

import psycopg
import structlog

from core.ports import Heed, Thread
from core.store.database import SIGNALS, Database
from core.store.engines import libpq_arguments

logger = structlog.get_logger()

_TAKE_ROLE = "SELECT pg_try_advisory_lock(hashtextextended(%s, 0))"


class PostgresPeers:
    def __init__(self, database: Database) -> None:
        self._arguments = libpq_arguments(database.url)

    async def follow(self, heed: Heed, on_change: Callable[[bool], None], role: str | None = None) -> None:
        while True:
            try:
                async with await psycopg.AsyncConnection.connect(autocommit=True, **self._arguments) as line:
                    try:
                        await self._listen(line, heed, on_change, role)
                    finally:
                        on_change(False)
            except psycopg.Error as error:
                logger.warning("database connection lost", cause=str(error).partition("\n")[0])
            await asyncio.sleep(1)

    async def _listen(
        self, line: psycopg.AsyncConnection[Any], heed: Heed, on_change: Callable[[bool], None], role: str | None
    ) -> None:
        await line.execute("SET idle_session_timeout = '10s'")  # A frozen process loses its role.
        await line.execute(f"LISTEN {SIGNALS}")
        on_change(has_role := False)
        while True:
            if role and not has_role:
                if has_role := await (await line.execute(_TAKE_ROLE, [f"shellhand role {role}"])).fetchone() == (True,):
                    on_change(True)
            else:
                await line.execute("SELECT 1")
            async for notice in line.notifies(timeout=1):
                thread, kind = json.loads(notice.payload)
                heed(Thread(*thread), kind)
