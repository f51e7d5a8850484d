"""Runs transactions on a thread of their own, so that the event loop never waits for the database."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import sqlalchemy as sa

from core.errors import DamagedStoreError, StoreError
from core.store.condition import Condition
from core.store.engines import engine_for, is_postgres, set_durable
from core.store.faults import explain_outage, is_outage
from core.store.transaction import Transaction

T = TypeVar("T")
Fence = Callable[[sa.Connection], None]

# A fence runs first in each transaction of its context, and raises if the process has lost the right to write.
FENCE: ContextVar[Fence | None] = ContextVar("fence", default=None)
_IS_URGENT = ContextVar("is_urgent", default=False)

_MAX_GROUP_SIZE = 4  # A stop takes several transactions, and each of them may wait for one group.


@contextmanager
def urgently() -> Iterator[None]:
    """Lets the transactions inside this block go before those that are waiting."""
    token = _IS_URGENT.set(True)
    try:
        yield
    finally:
        _IS_URGENT.reset(token)


@dataclass
class _Job:
    work: Callable[[Transaction], Any]
    fence: Fence | None
    is_durable: bool
    future: asyncio.Future[Any]


@dataclass
class _Outcome:
    result: Any = None
    error: BaseException | None = None
    after_commit: list[Callable[[], None]] = field(default_factory=list)


class Database:
    """Transactions run in order. On SQLite, those that wait share one commit, and so one write to the disk."""

    def __init__(self, url: sa.URL) -> None:
        self.url = url
        self.condition = Condition()
        self.on_failure: list[Callable[[], None]] = []
        self._engine = engine_for(url)
        # PostgreSQL groups commits by itself, and two processes' groups could each wait for the other's locks.
        self._max_group_size = 1 if is_postgres(url) else _MAX_GROUP_SIZE
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="database")
        self._probes: deque[_Job] = deque()
        self._urgent: deque[_Job] = deque()
        self._waiting: deque[_Job] = deque()
        self._queues = [self._probes, self._urgent, self._waiting]  # The one that was served last is at the end.
        self._running: asyncio.Future[list[_Outcome]] | None = None

    async def run(self, work: Callable[[Transaction], T], is_durable: bool = True) -> T:
        """Runs `work` as one transaction, and returns its result once that is committed.

        If the caller is cancelled, the work either never starts or finishes before any later work does.
        It may be run again if another job of its group raises, so it must change nothing but the database.
        Work that is not durable outlives the process, but outlives a power cut only once durable work has followed.
        """
        return await self._enqueue(self._urgent if _IS_URGENT.get() else self._waiting, work, is_durable)

    async def probe(self, work: Callable[[Transaction], T]) -> T:
        """Like `run`, but in a line of its own, so that a monitor gets its answer however much work is waiting."""
        return await self._enqueue(self._probes, work, is_durable=True)

    async def switch(self, copy: Callable[[sa.Connection], sa.URL]) -> None:
        """Between two transactions, has `copy` make a copy of the database, and goes on in that."""

        def copy_and_connect() -> None:
            with self._engine.connect() as connection:
                self.url = copy(connection)
            self._engine.dispose()
            self._engine = engine_for(self.url)
            with self._engine.begin():
                pass  # This opens the journal.

        await asyncio.get_running_loop().run_in_executor(self._thread, copy_and_connect)

    async def close(self) -> None:
        while self._running:
            await asyncio.wait([self._running])
        await asyncio.get_running_loop().run_in_executor(self._thread, self._engine.dispose)

    def _enqueue(self, queue: deque[_Job], work: Callable[[Transaction], T], is_durable: bool) -> asyncio.Future[T]:
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        queue.append(_Job(work, FENCE.get(), is_durable, future))
        self._start_next_group()
        return future

    def _start_next_group(self) -> None:
        if self._running:
            return
        group = self._next_group()
        self.condition.busy_since = time.monotonic() if group else math.inf
        if group:
            self._running = asyncio.get_running_loop().run_in_executor(self._thread, self._commit, group)
            self._running.add_done_callback(partial(self._finish, group))

    def _next_group(self) -> list[_Job]:
        """The queues take turns. So urgent work passes a long line, and yet a burst of it starves nothing."""
        for index, queue in enumerate(self._queues):
            if group := self._take_group(queue):
                self._queues.append(self._queues.pop(index))
                return group
        return []

    def _take_group(self, queue: deque[_Job]) -> list[_Job]:
        group: list[_Job] = []
        while queue and len(group) < self._max_group_size:
            job = queue.popleft()
            if not job.future.cancelled():
                group.append(job)
        return group

    def _commit(self, group: list[_Job]) -> list[_Outcome]:
        """This runs on the database's thread. A job that raises fails alone, but an outage ends the whole group."""
        try:
            with self._engine.connect() as connection:
                set_durable(connection, any(job.is_durable for job in group))
                with connection.begin():
                    return [_perform(job, connection) for job in group]
        except Exception as error:
            if isinstance(error, sa.exc.DBAPIError) and is_outage(error):
                raise explain_outage(self.url, error) from error
            if len(group) == 1:
                return [_Outcome(error=error)]
        return [outcome for job in group for outcome in self._commit([job])]  # Savepoints would slow every group.

    def _finish(self, group: list[_Job], running: asyncio.Future[list[_Outcome]]) -> None:
        self._running = None
        error = running.exception()
        if isinstance(error, StoreError):
            self._note_failure(error)
        outcomes = [_Outcome(error=error)] * len(group) if error else running.result()
        if any(outcome.after_commit for outcome in outcomes):  # Only work that has written has anything to announce.
            self.condition.note_write()
        for job, outcome in zip(group, outcomes, strict=True):
            _report(job, outcome)
        self._start_next_group()

    def _note_failure(self, error: StoreError) -> None:
        self.condition.note_failure(error)
        if not isinstance(error, DamagedStoreError):  # To start over would only meet the same damage again.
            for notify in self.on_failure:
                notify()


def _perform(job: _Job, connection: sa.Connection) -> _Outcome:
    if job.fence:
        job.fence(connection)
    transaction = Transaction(connection)
    result = job.work(transaction)
    return _Outcome(result, after_commit=transaction.after_commit)


def _report(job: _Job, outcome: _Outcome) -> None:
    """The callbacks run before the caller goes on, and they run even if the caller is gone."""
    for callback in outcome.after_commit:
        job.future.get_loop().call_soon(callback)
    if job.future.cancelled():
        return
    if outcome.error:
        job.future.set_exception(outcome.error)
    else:
        job.future.set_result(outcome.result)
