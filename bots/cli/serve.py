"""`shellhand serve`."""

import asyncio
import signal
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress

import structlog
from aiohttp import web
from filelock import FileLock, Timeout

from bots.cli.logs import configure_logs
from bots.cli.wiring import Wiring
from bots.slack.api import http_session, web_client
from bots.slack.chat import SlackChat
from bots.slack.credentials import bot_token, identify
from bots.slack.listener import SlackListener
from core.errors import SandboxError, SettingsError
from core.events import ApprovalDecided, ApprovalRequested, Ending, Event, TaskStarted
from core.ports import Thread
from core.settings import Settings
from core.user_files import private_folder

logger = structlog.get_logger()


def run_serve() -> None:
    wiring = Wiring.load()
    configure_logs(wiring.settings.masker)
    bot_token(wiring.settings)  # Before any slow set-up.
    with _only_server(wiring.settings):
        if any(channel.provider == "local" for channel in (wiring.channels.defaults, *wiring.channels.named.values())):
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
    async with serving(wiring):
        await asyncio.Event().wait()


@asynccontextmanager
async def serving(wiring: Wiring) -> AsyncIterator[None]:
    settings = wiring.settings
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(http_session())
        client = web_client(bot_token(settings), settings.slack_api_url, session)
        identity = await identify(client)
        if identity.scope_problem:
            logger.warning(identity.scope_problem)
        desk = await stack.enter_async_context(wiring.desk(SlackChat(client, identity)))
        desk.database.listeners.append(_log_task)
        listener = SlackListener(settings, client, identity, desk)
        stack.push_async_callback(listener.close)
        if settings.port:
            await stack.enter_async_context(_web_server(settings.port, listener))
        await listener.start()
        await desk.resume()
        logger.info("ready", workspace=identity.workspace)
        yield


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
async def _web_server(port: int, listener: SlackListener) -> AsyncIterator[None]:
    async def health(_request: web.Request) -> web.Response:
        connected = await listener.is_connected()
        return web.json_response({"slack": "ok" if connected else "disconnected"}, status=200 if connected else 503)

    app = web.Application()
    app.add_routes([web.get("/healthz", health), *listener.routes])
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
