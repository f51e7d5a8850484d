"""What `serve` does for the threads while no worker runs: it carries out stops, and tells people why they wait."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import structlog

from core.agent.stopping import stop
from core.chat.inbound.incoming import Envelope
from core.chat.inbound.intake import Intake
from core.dispatch.in_process import InProcessDispatcher
from core.dispatch.queue import Queue, count_workers
from core.errors import StoreError
from core.events import Message, Notice
from core.ports.sandbox import Sandbox
from core.ports.search import SearchService
from core.store.transaction import Transaction
from core.thread.log import ThreadLogs
from core.thread.state import ThreadState
from core.values import Thread

logger = structlog.get_logger()

NO_WORKER = "No worker is running, so tasks wait. Whoever runs the bot can start one with `shellhand worker`."
_POLL_SECONDS = 1
_GRACE_SECONDS = 5  # A worker that is starting, or finding the database again, is back by then.


class StandIn:
    def __init__(
        self, queue: Queue, logs: ThreadLogs, sandboxes: Callable[[str], Sandbox], search: SearchService
    ) -> None:
        self._queue = queue
        self._logs = logs
        self._sandboxes = sandboxes
        self._search = search
        self._drivers = InProcessDispatcher(self._look_after)
        self._alone_since: float | None = None
        self._has_warned = False

    async def run(self, platforms: Sequence[str]) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(StoreError):
                if await self._is_alone():
                    await self._stand_in(platforms)

    async def close(self) -> None:
        await self._drivers.close()

    async def _is_alone(self) -> bool:
        alone_since = self._alone_since
        self._alone_since = None  # If the database is down, the workers get their time anew once it is back.
        if await self._logs.database.run(count_workers):
            self._has_warned = False
            return False
        self._alone_since = alone_since or time.monotonic()
        return True

    @property
    def _is_overdue(self) -> bool:
        return self._alone_since is not None and time.monotonic() - self._alone_since > _GRACE_SECONDS

    async def _stand_in(self, platforms: Sequence[str]) -> None:
        if self._is_overdue and not self._has_warned:
            self._has_warned = True
            logger.warning("no worker is running, so tasks wait. Start one with `shellhand worker`")
        for thread in await self._queue.take_from_dead_workers():  # One that was only frozen can then write no more.
            await self._queue.add(thread)
        for thread in await self._logs.database.run(partial(_unfinished, platforms=platforms)):
            self._drivers.wake(thread)

    async def _look_after(self, thread: Thread) -> None:
        is_overdue = self._is_overdue
        log = await self._logs.open(thread)
        state = log.state
        while state.stops:
            await stop(self._logs, log, state.stops[0], self._sandboxes(thread.channel), self._search)
        if is_overdue and _needs_a_worker(state):
            asked = next((event.ref for event in reversed(state.events) if isinstance(event, Message)), thread.id)
            once = Envelope(thread.channel, thread.ref, f"told/no worker/{asked}", sent_at=0)
            await Intake(self._logs).accept(once, Notice(text=NO_WORKER))


def _unfinished(db: Transaction, platforms: Sequence[str]) -> list[Thread]:
    return [thread for platform in platforms for thread in db.threads.unfinished(platform)]


def _needs_a_worker(state: ThreadState) -> bool:
    task = state.task
    if task and task.approval and task.approval.is_open:
        return bool(task.approval.votes)  # Until someone votes, it is people that the task waits for.
    if task and task.open_question:
        return bool(task.open_question.pick or state.unread)
    return bool(task or state.unread)
