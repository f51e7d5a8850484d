"""`shellhand worker`."""

import gc
from contextlib import AsyncExitStack
from functools import partial

import structlog

from bots.app.logs import configure_logs
from bots.app.service import log_task, prepare_sandboxes, require_model, run_until_signalled
from bots.app.wiring import Wiring
from bots.web.server import web_server
from core.dispatch.background import in_background
from core.errors import SettingsError

logger = structlog.get_logger()


def run_worker(port: int | None) -> None:
    wiring = Wiring.load()
    configure_logs(wiring.settings.masker)
    if not wiring.has_workers:
        raise SettingsError("Workers need a PostgreSQL DATABASE_URL. On SQLite, `shellhand serve` does it all.")
    require_model(wiring)
    prepare_sandboxes(wiring)
    if wiring.settings.has_chosen_local_model:
        wiring.prepare_local_model()
    run_until_signalled(partial(work, wiring, port))


async def work(wiring: Wiring, port: int | None = None) -> None:
    from core.dispatch.peers import PostgresCatchUp, PostgresPeers  # These need the `postgres` extra.
    from core.dispatch.queue import Queue, count_workers
    from core.dispatch.worker import Worker

    async with AsyncExitStack() as stack:
        core = await stack.enter_async_context(wiring.core())
        stack.enter_context(core.logs.bus.follow_all(log_task))
        models = await stack.enter_async_context(wiring.models())
        await models.load()
        queue = await stack.enter_async_context(Queue(core.database).opened(listeners=2))
        await stack.enter_async_context(in_background("networks", core.keep_networks))
        if port:
            await stack.enter_async_context(web_server(port, core.database, count_workers=count_workers))
        gc.freeze()
        logger.info("ready")
        peers = PostgresPeers(core.logs)
        drive = core.driver(models.get, PostgresCatchUp(core.database))
        await Worker(queue, peers, core.logs, drive).run()
