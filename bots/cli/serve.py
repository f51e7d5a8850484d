"""`shellhand serve`."""

import asyncio
import gc
import signal
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress

import structlog
from aiohttp import web
from filelock import FileLock, Timeout

from bots.cli.logs import configure_logs
from bots.cli.platform import Platform
from bots.cli.runner import Runner
from bots.cli.wiring import Wiring
from core.errors import SandboxError, SettingsError
from core.events import ApprovalDecided, ApprovalRequested, Ending, Event, TaskStarted
from core.ports import Thread
from core.settings import Settings
from core.user_files import private_folder

logger = structlog.get_logger()

_FIRST_TRY_SECONDS = 10


def run_serve() -> None:
    wiring = Wiring.load()
    configure_logs(wiring.settings.masker)
    _platforms(wiring)  # Before any slow set-up.
    with _only_server(wiring.settings):
        for warning in wiring.check_sandboxes(wiring.channels.all):
            logger.warning(warning)
        if any(map(wiring.is_local, wiring.channels.all.values())):
            try:
                wiring.prepare_image()
            except SandboxError as error:  # Channels that have an SSH host can do without.
                logger.error("no local sandboxes", cause=str(error))
        wiring.prepare_model()
        with suppress(asyncio.CancelledError):
            asyncio.run(_serve_until_signalled(wiring))
    logger.info("ended; running commands were left alone")


async def _serve_until_signalled(wiring: Wiring) -> None:
    this_task = asyncio.current_task()
    assert this_task
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, this_task.cancel)
    async with serving(wiring) as runners:
        gc.freeze()  # A full collection of all that the libraries have loaded could hold up a stop.
        await asyncio.gather(*runners)
    raise SettingsError("No platform is left to serve.")


@asynccontextmanager
async def serving(wiring: Wiring) -> AsyncIterator[list[asyncio.Task[None]]]:
    """Each platform connects, and stays connected, by itself. Yields once they have all tried."""
    platforms = _platforms(wiring)
    async with AsyncExitStack() as stack:
        open_desk = await stack.enter_async_context(wiring.core(_log_task))
        if wiring.settings.port:
            await stack.enter_async_context(_web_server(wiring.settings.port, platforms))
        runners = [Runner(platform, open_desk) for platform in platforms]
        for runner in runners:
            stack.push_async_callback(runner.close)
        await asyncio.wait([runner.first_try for runner in runners], timeout=_FIRST_TRY_SECONDS)
        errors = [runner.first_try.result() if runner.first_try.done() else None for runner in runners]
        if all(isinstance(error, SettingsError) for error in errors):
            raise SettingsError("\n".join(map(str, errors)))
        for runner, error in zip(runners, errors, strict=True):
            if isinstance(error, SettingsError):
                logger.error("platform not served", platform=runner.platform.name, cause=str(error))
        stack.callback(asyncio.create_task(_say_when_ready(runners)).cancel)
        yield [runner.task for runner in runners]


async def _say_when_ready(runners: list[Runner]) -> None:
    said: list[str] = []
    while len(said) < len(runners):
        if (up := [runner.platform.name for runner in runners if runner.is_up]) != said:
            logger.info("ready", platforms=", ".join(said := up))
        await asyncio.sleep(0.2)


def _platforms(wiring: Wiring) -> list[Platform]:
    if platforms := [platform for platform in wiring.platforms() if platform.is_set_up]:
        return platforms
    raise SettingsError(
        "SLACK_BOT_TOKEN is not set, nor DISCORD_TOKEN. Run `shellhand setup slack` or `setup discord`."
    )


@contextmanager
def _only_server(settings: Settings) -> Iterator[None]:
    """Two would drive the same threads."""
    home = settings.shellhand_home
    try:
        lock = FileLock(private_folder(home) / "serve.lock", mode=0o600).acquire(blocking=False)
    except Timeout:
        raise SettingsError(
            f"Another `shellhand serve` is using {home}. End it, or set another SHELLHAND_HOME."
        ) from None
    except OSError as error:
        raise SettingsError(f"{home} can't be used: {error.strerror}. Check SHELLHAND_HOME.") from None
    with lock:
        yield


@asynccontextmanager
async def _web_server(port: int, platforms: list[Platform]) -> AsyncIterator[None]:
    async def health(_request: web.Request) -> web.Response:
        states = {each.name.lower(): "ok" if await each.is_connected() else "disconnected" for each in platforms}
        return web.json_response(states, status=503 if "disconnected" in states.values() else 200)

    app = web.Application()
    app.add_routes([web.get("/healthz", health), *(route for platform in platforms for route in platform.routes)])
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


def _log_task(thread: Thread, event: Event) -> None:
    if isinstance(event, TaskStarted | ApprovalRequested | ApprovalDecided | Ending):
        logger.info(event.type.replace("_", " "), channel=thread.channel, thread=thread.id)
