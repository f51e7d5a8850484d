"""Runs transactions on a thread of their own, so that the event loop never waits for the database."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import sqlalchemy as sa

from core.errors import StoreError
from core.store.engines import engine_for, first_line, is_postgres
from core.store.transaction import Transaction

T = TypeVar("T")
Fence = Callable[[sa.Connection], None]

# A fence runs first in each transaction of its context, and raises if the process has lost the right to write.
FENCE: ContextVar[Fence | None] = ContextVar("fence", default=None)
_IS_URGENT = ContextVar("is_urgent", default=False)

_OUTAGES = (sa.exc.OperationalError, sa.exc.InternalError, sa.exc.InterfaceError)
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
        self.on_failure: list[Callable[[], None]] = []
        self._engine = engine_for(url)
        # PostgreSQL groups commits by itself, and two processes' groups could each wait for the other's locks.
        self._max_group_size = 1 if is_postgres(url) else _MAX_GROUP_SIZE
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="database")
        self._urgent: deque[_Job] = deque()
        self._waiting: deque[_Job] = deque()
        self._last_group_was_urgent = False
        self._running: asyncio.Future[list[_Outcome]] | None = None

    async def run(self, work: Callable[[Transaction], T]) -> T:
        """Runs `work` as one transaction, and returns its result once that is committed.

        If the caller is cancelled, the work either never starts or finishes before any later work does.
        """
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        queue = self._urgent if _IS_URGENT.get() else self._waiting
        queue.append(_Job(work, FENCE.get(), future))
        self._start_next_group()
        return await future

    async def close(self) -> None:
        while self._running:
            await asyncio.wait([self._running])
        await asyncio.get_running_loop().run_in_executor(self._thread, self._engine.dispose)

    def _start_next_group(self) -> None:
        if self._running:
            return
        group = self._next_group()
        if group:
            self._running = asyncio.get_running_loop().run_in_executor(self._thread, self._commit, group)
            self._running.add_done_callback(partial(self._finish, group))

    def _next_group(self) -> list[_Job]:
        """Urgent work goes first, but never twice in a row while other work waits, or a burst could starve that."""
        queues = [self._waiting, self._urgent] if self._last_group_was_urgent else [self._urgent, self._waiting]
        for queue in queues:
            if group := self._take_group(queue):
                self._last_group_was_urgent = queue is self._urgent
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
        """This is the only method that runs on the database's thread."""
        try:
            with self._engine.begin() as connection:
                if len(group) == 1:
                    return [_perform(group[0], connection)]
                return [_perform_in_savepoint(job, connection) for job in group]
        except _OUTAGES as error:
            raise StoreError(f"The database failed: {first_line(error)}.") from error

    def _finish(self, group: list[_Job], running: asyncio.Future[list[_Outcome]]) -> None:
        self._running = None
        error = running.exception()
        if isinstance(error, StoreError):
            for notify in self.on_failure:
                notify()
        outcomes = [_Outcome(error=error)] * len(group) if error else running.result()
        for job, outcome in zip(group, outcomes, strict=True):
            _report(job, outcome)
        self._start_next_group()


def _perform(job: _Job, connection: sa.Connection) -> _Outcome:
    if job.fence:
        job.fence(connection)
    transaction = Transaction(connection)
    result = job.work(transaction)
    return _Outcome(result, after_commit=transaction.after_commit)


def _perform_in_savepoint(job: _Job, connection: sa.Connection) -> _Outcome:
    """A job that raises is undone alone. An outage ends the whole group."""
    savepoint = connection.begin_nested()
    try:
        outcome = _perform(job, connection)
    except _OUTAGES:
        raise
    except Exception as error:
        savepoint.rollback()
        return _Outcome(error=error)
    savepoint.commit()
    return outcome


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
