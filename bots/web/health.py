"""`/healthz`. It writes nothing, and does not wait behind the bot's work."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import web

from bots.platform import Platform
from core.dispatch.background import failing_jobs
from core.errors import StoreError
from core.store.database import Database
from core.store.faults import check_write_access
from core.store.transaction import Transaction

CountWorkers = Callable[[Transaction], int]

DATABASE_SECONDS = 3


@dataclass(frozen=True)
class Health:
    database: Database
    platforms: Sequence[Platform]
    count_workers: CountWorkers | None

    async def answer(self, _request: web.Request) -> web.Response:
        states = {}
        for platform in self.platforms:
            states[platform.name.lower()] = "ok" if await platform.is_connected() else "disconnected"
        states["database"] = "failing"
        counts = {}
        if not self.database.condition.problems:
            with suppress(StoreError, TimeoutError):
                async with asyncio.timeout(DATABASE_SECONDS):
                    counts = await self.database.probe(self._try_database)
                states["database"] = "ok"
        states |= dict.fromkeys(failing_jobs(), "failing")
        is_healthy = all(state == "ok" for state in states.values())
        return web.json_response(states | counts, status=200 if is_healthy else 503)

    def _try_database(self, db: Transaction) -> dict[str, int]:
        check_write_access(db.connection)
        return {"workers": self.count_workers(db)} if self.count_workers else {}
