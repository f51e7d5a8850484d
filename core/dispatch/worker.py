"""Drives the threads whose jobs it gets from the queue."""

import asyncio
from contextlib import suppress
from functools import partial

import structlog

from core.dispatch.in_process import InProcessDispatcher
from core.dispatch.queue import HEARTBEAT_SECONDS, Queue, fence
from core.errors import StoreError, SupersededError
from core.ports.dispatcher import Drive, Peers
from core.store.database import FENCE
from core.values import Thread

logger = structlog.get_logger()

_MOST_JOBS = 10_000  # No limit in effect: tasks have their own, and a stop must not wait for a place.


class Worker:
    def __init__(self, queue: Queue, peers: Peers, drive: Drive) -> None:
        self._queue, self._peers, self._drive = queue, peers, drive
        self._drivers = InProcessDispatcher(self._drive_or_queue)
        self._jobs: dict[Thread, int] = {}
        self._given_up: set[Thread] = set()
        queue.on_job(self._do_job)

    async def run(self) -> None:
        """Until it is cancelled. Its threads then go back in the queue, and their commands go on."""
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._peers.follow(self._heed, self._look_again))
                group.create_task(self._adopt_orphans())
                while True:
                    await self._queue.take_jobs(_MOST_JOBS)
                    await asyncio.sleep(1)
        finally:
            for thread in self._given_up:
                await self._drivers.until_done(thread)
            await self._drivers.close()

    async def _do_job(self, thread: Thread, job: int) -> None:
        self._jobs[thread] = job
        self._given_up.discard(thread)
        try:
            self._drivers.interrupt(thread)  # One from before this process was frozen may still be there.
            await self._drivers.until_done(thread)
        except asyncio.CancelledError:
            self._given_up.add(thread)
            self._drivers.interrupt(thread)
            raise
        finally:
            if self._jobs.get(thread) == job:
                del self._jobs[thread]

    async def _drive_or_queue(self, thread: Thread) -> float | None:
        """With no job, as when an approval's time is up, it has no right to the thread."""
        if job := self._jobs.get(thread):
            FENCE.set(partial(fence, job))
            try:
                return await self._drive(thread)
            except SupersededError:
                logger.warning("thread was taken over")
        else:
            await self._queue.add(thread)
        return None

    def _heed(self, thread: Thread, kind: str) -> None:
        if kind == "stop_requested" and thread in self._jobs:
            self._drivers.interrupt(thread)

    def _look_again(self, _has_role: bool) -> None:
        """A stop may have gone unheard."""
        self._drivers.interrupt_all()

    async def _adopt_orphans(self) -> None:
        while True:
            with suppress(StoreError):
                for thread in await self._queue.take_from_the_dead():
                    logger.warning("a worker is dead, so its thread moves", channel=thread.channel, thread=thread.id)
                    if thread not in self._jobs:
                        self._drivers.wake(thread)
                    else:  # It is this one, and it has come back.
                        del self._jobs[thread]
                        self._drivers.interrupt(thread)
            await asyncio.sleep(HEARTBEAT_SECONDS)
