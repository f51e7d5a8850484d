"""Serves `/healthz`, `/metrics`, and the routes that the platforms need."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bots.platform import Platform
from core import metrics
from core.errors import SettingsError, StoreError
from core.store.database import Database
from core.values import CONSOLE

CountWorkers = Callable[[], Awaitable[int]]

_DATABASE_SECONDS = 3


@asynccontextmanager
async def web_server(
    port: int, database: Database, platforms: Sequence[Platform] = (), count_workers: CountWorkers | None = None
) -> AsyncIterator[None]:
    app = web.Application()
    app.router.add_get("/healthz", partial(_health, database, platforms, count_workers))
    app.router.add_get("/metrics", partial(_metrics, database))
    for platform in platforms:
        app.add_routes(platform.routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        await _listen(runner, port)
        yield
    finally:
        await runner.cleanup()


async def _listen(runner: web.AppRunner, port: int) -> None:
    try:
        await web.TCPSite(runner, port=port).start()
    except OSError as error:
        raise SettingsError(f"PORT {port} can't be used: {error.strerror}. Choose another.") from None


async def _health(
    database: Database, platforms: Sequence[Platform], count_workers: CountWorkers | None, _request: web.Request
) -> web.Response:
    states = {}
    for platform in platforms:
        states[platform.name.lower()] = "ok" if await platform.is_connected() else "disconnected"
    states["database"] = "failing"
    counts = {}
    with suppress(StoreError, TimeoutError):
        async with asyncio.timeout(_DATABASE_SECONDS):
            await database.run(lambda db: db.facts.check_writable())
            if count_workers:
                counts["workers"] = await count_workers()
            states["database"] = "ok"
    is_healthy = all(state == "ok" for state in states.values())
    return web.json_response(states | counts, status=200 if is_healthy else 503)


async def _metrics(database: Database, _request: web.Request) -> web.Response:
    try:
        async with asyncio.timeout(_DATABASE_SECONDS):
            slots = await database.run(lambda db: db.slots.all())
            backlog = await database.run(lambda db: db.threads.count_undelivered_events(except_on=CONSOLE))
    except (StoreError, TimeoutError):
        for gauge in (metrics.RUNNING, metrics.WAITING, metrics.BACKLOG):
            gauge.set(float("nan"))
    else:
        running = sum(slot.is_running for slot in slots)
        metrics.RUNNING.set(running)
        metrics.WAITING.set(len(slots) - running)
        metrics.BACKLOG.set(backlog)
    return web.Response(body=generate_latest(metrics.REGISTRY), headers={"Content-Type": CONTENT_TYPE_LATEST})
