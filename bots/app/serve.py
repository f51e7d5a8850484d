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
from bots.app.wiring import Core, Wiring
from bots.platform import Platform
from bots.web.door import Door
from bots.web.health import CountWorkers
from bots.web.hooks import Hooks
from bots.web.server import web_server
from core.desk import OpenDesk
from core.dispatch.background import in_background
from core.errors import SettingsError, StoreError
from core.ports.model import ENVIRONMENT_MODEL
from core.settings.env_file import ENV_FILE
from core.settings.environment import Settings
from core.settings.model_access import environment_model
from core.settings.standing_checks import check_webhooks, unserved_channels
from core.settings.user_files import private_folder
from core.standing.triggers import Triggers
from core.store.database import Database
from core.store.engines import database_url, name_of
from core.store.retention import prune
from core.tools.search.services import WebSearch

logger = structlog.get_logger()

_FIRST_TRY_SECONDS = 10
_PRUNE_SECONDS = 3600


def run_serve() -> None:
    wiring = Wiring.load()
    configure_logs(wiring.settings.masker)
    _platforms(wiring)  # A missing token is reported before any slow set-up.
    require_model(wiring)
    wiring.takes_webhooks = True
    check_webhooks(wiring.channels.named, wiring.settings, wiring.settings.variables)
    for channel in unserved_channels(wiring.channels.named, wiring.settings):
        logger.warning("this channel's schedules and triggers need a token for its platform", channel=channel)
    file = Path(name_of(database_url(wiring.settings)))
    with nullcontext() if wiring.has_workers else only_server(wiring.settings, file):
        prepare_sandboxes(wiring)
        if wiring.settings.has_chosen_local_model and not wiring.has_workers:
            wiring.prepare_local_model()
        run_until_signalled(partial(_serve, wiring))


async def _serve(wiring: Wiring) -> None:
    async with serving(wiring) as runners:
        gc.freeze()  # A full collection of all that the libraries have loaded could hold up a stop.
        await asyncio.gather(*runners)
    raise SettingsError("No platform is left to serve.")


@asynccontextmanager
async def serving(wiring: Wiring) -> AsyncIterator[list[asyncio.Task[None]]]:
    """Each platform connects, and stays connected, by itself. Yields their tasks once they have all tried."""
    settings = wiring.settings
    platforms = _platforms(wiring)
    async with AsyncExitStack() as stack:
        core = await stack.enter_async_context(wiring.core())
        stack.enter_context(core.logs.bus.follow_all(log_task))
        count_workers = None
        models = None
        if wiring.has_workers:
            open_desk, count_workers = await _hand_over_to_workers(core, platforms, stack)
        else:
            models = await stack.enter_async_context(wiring.models())
            open_desk = partial(core.desk, drive=core.driver(models.get), model_name=models.get(ENVIRONMENT_MODEL).name)
            await stack.enter_async_context(in_background("networks", core.keep_networks))
        if core.file:
            await stack.enter_async_context(in_background("database file", core.file.keep_watching))
        if settings.port and settings.browser_addresses:
            hooks = Hooks(settings, wiring.channels, Triggers(core.logs, wiring.channels))
            door = Door(settings.browser_addresses, core.logs, core.sandboxes, core.visitors)
            server = web_server(settings.port, core.database, platforms, count_workers, hooks, door)
            await stack.enter_async_context(server)
        if settings.shellhand_retention_days:
            pruning = partial(_keep_pruning, core.database, settings.shellhand_retention_days)
            await stack.enter_async_context(in_background("retention", pruning))

        runners = [Runner(platform, open_desk) for platform in platforms]
        for runner in runners:
            stack.push_async_callback(runner.close)
        await _check_first_tries(runners)
        stack.callback(asyncio.create_task(_say_when_ready(runners)).cancel)
        if models:
            stack.callback(asyncio.create_task(models.load()).cancel)  # The first question should not wait for it.
        yield [runner.task for runner in runners]


async def _hand_over_to_workers(
    core: Core, platforms: list[Platform], stack: AsyncExitStack
) -> tuple[OpenDesk, CountWorkers]:
    """With workers, to drive a thread only means to queue a job for it."""
    from core.dispatch.peers import PostgresPeers  # These need the `postgres` extra.
    from core.dispatch.queue import Queue, count_workers
    from core.dispatch.stand_in import StandIn

    settings = core.wiring.settings
    queue = await stack.enter_async_context(Queue(core.database).opened(listeners=len(platforms)))
    stand_in = StandIn(queue, core.logs, core.sandboxes.get, WebSearch(settings))
    stack.push_async_callback(stand_in.close)
    standing_in = partial(stand_in.run, [platform.name.lower() for platform in platforms])
    await stack.enter_async_context(in_background("stand-in", standing_in))
    model_name = "a local one" if settings.uses_local_model else environment_model(settings).name
    peers = PostgresPeers(core.logs)
    return partial(core.desk, drive=queue.add, model_name=model_name, peers=peers), count_workers


async def _check_first_tries(runners: list[Runner]) -> None:
    """Wrong settings end `serve` only if they leave it no platform at all."""
    await asyncio.wait([runner.first_try for runner in runners], timeout=_FIRST_TRY_SECONDS)
    errors = {runner.platform.name: runner.first_try.result() for runner in runners if runner.first_try.done()}
    refusals = {name: str(error) for name, error in errors.items() if isinstance(error, SettingsError)}
    if len(refusals) == len(runners):
        raise SettingsError("\n".join(refusals.values()))
    for name, refusal in refusals.items():
        logger.error("platform not served", platform=name, cause=refusal)


async def _say_when_ready(runners: list[Runner]) -> None:
    announced: list[str] = []
    while len(announced) < len(runners):
        ready = [runner.platform.name for runner in runners if runner.is_up]
        if ready != announced:
            logger.info("ready", platforms=", ".join(ready))
            announced = ready
        await asyncio.sleep(0.2)


def _platforms(wiring: Wiring) -> list[Platform]:
    if platforms := wiring.platforms():
        return platforms
    problem = "SLACK_BOT_TOKEN is not set, nor DISCORD_TOKEN. Run `shellhand setup slack` or `setup discord`."
    if not ENV_FILE.exists():
        problem += f" If you have, start the bot where it saved {ENV_FILE}: {Path.cwd()} has none."
    raise SettingsError(problem)


@contextmanager
def only_server(settings: Settings, database: Path) -> Iterator[None]:
    """Holds a lock, since on SQLite two servers would drive the same threads."""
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


async def _keep_pruning(database: Database, days: int) -> None:
    while True:
        with suppress(StoreError):
            if pruned := await prune(database, days):
                logger.info("old threads deleted", threads=pruned)
        await asyncio.sleep(_PRUNE_SECONDS)
