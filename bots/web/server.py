"""Serves all that is on `PORT`: health, metrics, webhooks, the terminal's page, previews and platforms' events."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web
from aiohttp.http import HttpProcessingError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bots.platform import Platform
from bots.web.door import Door
from bots.web.exposure import is_from_outside
from bots.web.health import DATABASE_SECONDS, CountWorkers, Health
from bots.web.hooks import Hooks
from core import metrics
from core.errors import SettingsError, StoreError
from core.store.database import Database
from core.values import CONSOLE

_MAX_HEADER_BYTES = 2**16  # A previewed app may set large cookies.


@asynccontextmanager
async def web_server(
    port: int,
    database: Database,
    platforms: Sequence[Platform] = (),
    count_workers: CountWorkers | None = None,
    hooks: Hooks | None = None,
    door: Door | None = None,
) -> AsyncIterator[None]:
    app = web.Application()
    app.router.add_get("/healthz", Health(database, platforms, count_workers).answer)
    app.router.add_get("/metrics", partial(_metrics, database, hooks))
    if hooks:
        app.router.add_post("/hooks/{name}", hooks.answer)
    if door:
        from bots.web.previews.routes import PreviewRoutes  # A start with no PORT should not wait for these to load.
        from bots.web.terminal.routes import TerminalRoutes

        TerminalRoutes(door).add_to(app)
        PreviewRoutes(door).add_to(app)
    for platform in platforms:
        app.add_routes(platform.routes)
    logging.getLogger("aiohttp.server").addFilter(_is_own_fault)
    runner = web.AppRunner(
        app, access_log=None, shutdown_timeout=2, max_line_size=_MAX_HEADER_BYTES, max_field_size=_MAX_HEADER_BYTES
    )
    await runner.setup()
    try:
        await _listen(runner, port)
        yield
    finally:
        await runner.cleanup()


def _is_own_fault(record: logging.LogRecord) -> bool:
    """Anyone can send a broken request, and its traceback may quote a cookie."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError | ConnectionError)


async def _listen(runner: web.AppRunner, port: int) -> None:
    try:
        await web.TCPSite(runner, port=port).start()
    except OSError as error:
        raise SettingsError(f"PORT {port} can't be used: {error.strerror}. Choose another.") from None


async def _metrics(database: Database, hooks: Hooks | None, request: web.Request) -> web.Response:
    if hooks and hooks.is_open and is_from_outside(request, hooks.settings):
        raise web.HTTPNotFound
    try:
        async with asyncio.timeout(DATABASE_SECONDS):
            slots = await database.probe(lambda db: db.slots.all())
            backlog = await database.probe(lambda db: db.threads.count_undelivered_events(except_on=CONSOLE))
    except (StoreError, TimeoutError):
        for gauge in (metrics.RUNNING, metrics.WAITING, metrics.BACKLOG):
            gauge.set(float("nan"))
    else:
        running = sum(slot.is_running for slot in slots)
        metrics.RUNNING.set(running)
        metrics.WAITING.set(len(slots) - running)
        metrics.BACKLOG.set(backlog)
    return web.Response(body=generate_latest(metrics.REGISTRY), headers={"Content-Type": CONTENT_TYPE_LATEST})
