"""`/healthz` and `/metrics`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bots.platform import Platform
from core import metrics
from core.errors import SettingsError, StoreError
from core.store.upkeep import Upkeep

_DATABASE_SECONDS = 3


@asynccontextmanager
async def web_server(
    port: int, upkeep: Upkeep, platforms: Sequence[Platform] = (), workers: Callable[[], Awaitable[int]] | None = None
) -> AsyncIterator[None]:
    async def health(_request: web.Request) -> web.Response:
        states = {each.name.lower(): "ok" if await each.is_connected() else "disconnected" for each in platforms}
        states["database"], counts = "failing", {}
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(_DATABASE_SECONDS):
                await upkeep.probe()
                states["database"], counts = "ok", {"workers": await workers()} if workers else {}
        return web.json_response(states | counts, status=200 if set(states.values()) == {"ok"} else 503)

    async def measures(_request: web.Request) -> web.Response:
        values = [float("nan")] * 3
        with suppress(StoreError, TimeoutError):
            load = await asyncio.wait_for(upkeep.load(), _DATABASE_SECONDS)
            values = [load.running, load.waiting, load.unposted]
        for gauge, value in zip((metrics.RUNNING, metrics.WAITING, metrics.BACKLOG), values, strict=True):
            gauge.set(value)
        return web.Response(body=generate_latest(metrics.REGISTRY), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/metrics", measures)])
    app.add_routes(route for platform in platforms for route in platform.routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, port=port).start()
        except OSError as error:
            raise SettingsError(f"PORT {port} can't be used: {error.strerror}. Choose another.") from None
        yield
    finally:
        await runner.cleanup()
