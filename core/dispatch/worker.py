"""Drives the threads whose jobs it gets from the queue."""

import asyncio
from contextlib import suppress
from functools import partial

import structlog

from core.dispatch.background import keep_running
from core.dispatch.in_process import InProcessDispatcher
from core.dispatch.peers import PostgresPeers
from core.dispatch.queue import HEARTBEAT_SECONDS, Queue, fence
from core.errors import StoreError, SupersededError
from core.ports.dispatcher import Drive
from core.store.database import FENCE
from core.thread.bus import Signal
from core.thread.log import ThreadLogs
from core.values import Thread

logger = structlog.get_logger()

_MAX_JOBS = 10_000  # This is no limit in effect: tasks have their own, and a stop must not wait for a place.


class Worker:
    def __init__(self, queue: Queue, peers: PostgresPeers, logs: ThreadLogs, drive: Drive) -> None:
        self._queue = queue
        self._peers = peers
        self._logs = logs
        self._drive = drive
        self._drivers = InProcessDispatcher(self._drive_or_queue)
        self._jobs: dict[Thread, int] = {}
        self._given_up: set[Thread] = set()
        self._stops_found: set[tuple[str, int]] = set()
        queue.on_job(self._do_job)

    async def run(self) -> None:
        """Works until it is cancelled. Its threads then go back in the queue, and their commands go on."""
        try:
            with self._logs.bus.follow_all(self._on_signal):
                async with asyncio.TaskGroup() as group:
                    group.create_task(keep_running("listener", self._listen))
                    group.create_task(keep_running("takeover", self._adopt_orphans))
                    group.create_task(keep_running("queue", self._keep_taking_jobs))
        finally:
            for thread in self._given_up:
                await self._drivers.until_done(thread)
            await self._drivers.close()

    async def _listen(self) -> None:
        """After a gap in the signals, each driver reads its log again, since a stop may have gone unheard."""
        await self._peers.work(on_gap=self._drivers.interrupt_all, while_deaf=self._look_for_stops)

    async def _look_for_stops(self) -> None:
        threads = {thread.id: thread for thread in self._jobs}
        with suppress(StoreError):
            stops = await self._logs.database.run(lambda db: db.events.open_stops(list(threads)))
            for thread_id, _ in stops - self._stops_found:  # A second interruption would cut the stop itself short.
                self._drivers.interrupt(threads[thread_id])
            self._stops_found = stops

    async def _keep_taking_jobs(self) -> None:
        while True:
            await self._queue.take_jobs(_MAX_JOBS)
            await asyncio.sleep(1)

    async def _do_job(self, thread: Thread, job: int) -> None:
        self._jobs[thread] = job
        self._given_up.discard(thread)
        try:
            self._drivers.interrupt(thread)  # A driver from before this process was frozen may still be there.
            await self._drivers.until_done(thread)
        except asyncio.CancelledError:
            self._given_up.add(thread)
            self._drivers.interrupt(thread)
            raise
        finally:
            if self._jobs.get(thread) == job:
                del self._jobs[thread]

    async def _drive_or_queue(self, thread: Thread) -> float | None:
        """Without a job, as when an approval's time is up, this worker has no right to the thread, and queues it."""
        if job := self._jobs.get(thread):
            FENCE.set(partial(fence, job))
            try:
                return await self._drive(thread)
            except SupersededError:
                logger.warning("thread was taken over")
        else:
            await self._queue.add(thread)
        return None

    def _on_signal(self, signal: Signal) -> None:
        if signal.kind == "stop_requested" and signal.thread in self._jobs:
            self._drivers.interrupt(signal.thread)

    async def _adopt_orphans(self) -> None:
        while True:
            with suppress(StoreError):
                for thread in await self._queue.take_from_dead_workers():
                    logger.warning("a worker is dead, so its thread moves", channel=thread.channel, thread=thread.id)
                    if thread not in self._jobs:
                        self._drivers.wake(thread)
                    else:  # The dead worker is this one, which has come back.
                        del self._jobs[thread]
                        self._drivers.interrupt(thread)
            await asyncio.sleep(HEARTBEAT_SECONDS)
