"""`shellhand serve`."""

import asyncio
import gc
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import structlog
from filelock import FileLock, Timeout

from bots.app.logs import configure_logs
from bots.app.runner import Runner
from bots.app.service import log_task, prepare_sandboxes, require_model, run_until_signalled
from bots.app.wiring import Wiring
from bots.platform import Platform
from bots.web.server import web_server
from core.errors import SettingsError, StoreError
from core.settings.environment import Settings
from core.settings.user_files import private_folder
from core.store.engines import database_url, name_of
from core.store.upkeep import Upkeep
from core.tools.search.services import WebSearch

logger = structlog.get_logger()

_FIRST_TRY_SECONDS = 10
_PRUNE_SECONDS = 3600


def run_serve() -> None:
    wiring = Wiring.load()
    configure_logs(wiring.settings.masker)
    _platforms(wiring)  # Before any slow set-up.
    require_model(wiring.settings)
    file = Path(name_of(database_url(wiring.settings)))
    with nullcontext() if wiring.has_workers else only_server(wiring.settings, file):
        prepare_sandboxes(wiring)
        if not wiring.has_workers:
            wiring.prepare_model()
        run_until_signalled(partial(_serve, wiring))


async def _serve(wiring: Wiring) -> None:
    async with serving(wiring) as runners:
        gc.freeze()  # A full collection of all that the libraries have loaded could hold up a stop.
        await asyncio.gather(*runners)
    raise SettingsError("No platform is left to serve.")


@asynccontextmanager
async def serving(wiring: Wiring) -> AsyncIterator[list[asyncio.Task[None]]]:
    """Each platform connects, and stays connected, by itself. Yields once they have all tried."""
    settings, platforms, workers = wiring.settings, _platforms(wiring), None
    async with AsyncExitStack() as stack:
        core = await stack.enter_async_context(wiring.core())
        core.database.listeners.append(log_task)
        if wiring.has_workers:
            from core.dispatch.peers import PostgresPeers  # They are an extra.
            from core.dispatch.queue import Queue
            from core.dispatch.stand_in import StandIn

            queue = await stack.enter_async_context(Queue(core.database).opened())
            name = "a local one" if settings.uses_local_model else settings.model_name
            open_desk = partial(core.desk, drive=queue.add, model_name=name, peers=PostgresPeers(core.database))
            stand_in, workers = StandIn(queue, core.sandboxes.get, WebSearch(settings)), queue.workers
            stack.callback(asyncio.create_task(stand_in.run([each.name.lower() for each in platforms])).cancel)
        else:
            model = await stack.enter_async_context(wiring.model())
            open_desk = partial(core.desk, drive=core.driver(model), model_name=model.name)
        if settings.port:
            await stack.enter_async_context(web_server(settings.port, Upkeep(core.database), platforms, workers))
        if days := settings.shellhand_retention_days:
            stack.callback(asyncio.create_task(_keep_pruning(Upkeep(core.database), days)).cancel)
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
def only_server(settings: Settings, database: Path) -> Iterator[None]:
    """On SQLite, two would drive the same threads."""
    try:
        private_folder(settings.shellhand_home)
        lock = FileLock(f"{database}.serve.lock", mode=0o600).acquire(blocking=False)
    except Timeout:
        raise SettingsError(f"Another `shellhand serve` is using {database}. End it first.") from None
    except OSError as error:
        raise SettingsError(
            f"{error.filename} can't be used: {error.strerror}. Check SHELLHAND_HOME and DATABASE_URL."
        ) from None
    with lock:
        yield


async def _keep_pruning(upkeep: Upkeep, days: int) -> None:
    while True:
        with suppress(StoreError):
            if pruned := await upkeep.prune(days):
                logger.info("old threads deleted", threads=pruned)
        await asyncio.sleep(_PRUNE_SECONDS)
