"""What `serve` does for the threads while no worker runs: it carries out stops, and tells people why they wait."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import structlog

from core.agent.stopping import carry_out_stop
from core.dispatch.in_process import InProcessDispatcher
from core.dispatch.queue import Queue
from core.errors import StoreError
from core.events import Message, Notice
from core.ports.sandbox import Sandbox
from core.ports.search import SearchService
from core.store.arrivals import Arrival, Arrivals
from core.store.threads import Threads
from core.thread.log import Log
from core.values import Thread

logger = structlog.get_logger()

NO_WORKER = "No worker is running, so tasks wait. Whoever runs the bot can start one with `shellhand worker`."
_LOOK_SECONDS = 1
_PATIENCE_SECONDS = 5  # A worker that is starting, or finding the database again, is back by then.


class StandIn:
    def __init__(self, queue: Queue, sandboxes: Callable[[str], Sandbox], search: SearchService) -> None:
        self._queue, self._sandboxes, self._search = queue, sandboxes, search
        self._threads, self._arrivals = Threads(queue.database), Arrivals(queue.database)
        self._drivers = InProcessDispatcher(self._look_after)
        self._alone_since: float | None = None
        self._has_warned = False

    async def run(self, platforms: Sequence[str]) -> None:
        try:
            while True:
                await asyncio.sleep(_LOOK_SECONDS)
                was_alone_since, self._alone_since = self._alone_since, None
                with suppress(StoreError):
                    if await self._queue.workers():
                        self._has_warned = False
                    else:
                        self._alone_since = was_alone_since or time.monotonic()
                        await self._stand_in(platforms)
        finally:
            await self._drivers.close()

    @property
    def _is_overdue(self) -> bool:
        return bool(self._alone_since and time.monotonic() - self._alone_since > _PATIENCE_SECONDS)

    async def _stand_in(self, platforms: Sequence[str]) -> None:
        if self._is_overdue and not self._has_warned:
            self._has_warned = True
            logger.warning("no worker is running, so tasks wait. Start one with `shellhand worker`")
        for thread in await self._queue.take_from_the_dead():  # One that was only frozen can then write no more.
            await self._queue.add(thread)
        for platform in platforms:
            for thread in await self._threads.unfinished(platform):
                self._drivers.wake(thread)

    async def _look_after(self, thread: Thread) -> None:
        is_overdue, log = self._is_overdue, await Log.load(self._threads, thread)
        while log.stops:
            await carry_out_stop(log, self._sandboxes(thread.channel), self._search, self._threads)
        if not (log.task or log.unread):
            return
        if is_overdue and not (log.open_approval and not log.open_approval.votes):
            asked = next(event for event in reversed(log.events) if isinstance(event, Message))
            once = Arrival(thread.channel, thread.ref, f"told/no worker/{asked.ref}", sent_at=0)
            await self._arrivals.accept(once, Notice(text=NO_WORKER))
