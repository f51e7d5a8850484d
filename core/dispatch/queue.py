"""The queue of threads that want a worker, in Procrastinate.

A job only says "look at this thread". The log has the rest, so a job can be dropped and made anew at any time.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import astuple
from typing import Any

import sqlalchemy as sa
from procrastinate import App, JobContext, PsycopgConnector
from procrastinate.exceptions import AlreadyEnqueued, ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager, NotificationCallback
from psycopg import AsyncConnection, OperationalError
from psycopg.errors import ReadOnlySqlTransaction
from psycopg_pool import AsyncConnectionPool
from tenacity import retry, retry_if_exception_type, wait_fixed

from core.errors import StoreError, SupersededError
from core.store.database import Database
from core.store.engines import libpq_arguments
from core.store.faults import explain_outage
from core.store.opening import explain_failure_to_open
from core.store.transaction import Transaction
from core.values import Thread

HEARTBEAT_SECONDS = 2
_DEAD_SECONDS = 8
_POLL_SECONDS = 0.25  # Nothing tells a worker that a job's lock has come free.

_jobs = sa.table("procrastinate_jobs", sa.column("id"), sa.column("worker_id"), sa.column("args", sa.JSON))
_workers = sa.table("procrastinate_workers", sa.column("id"), sa.column("last_heartbeat"))
_LOCK_JOB = sa.select(_jobs.c.id).filter_by(id=sa.bindparam("job")).with_for_update(read=True, key_share=True)
_LIVING = sa.select(_workers.c.id).where(sa.text(f"last_heartbeat > now() - interval '{_DEAD_SECONDS} s'"))


async def _autocommit(connection: AsyncConnection[Any]) -> None:
    """Otherwise a worker that froze before its commit would keep a job's row locked, and hold up all the others."""
    await connection.set_autocommit(True)


class _Jobs(JobManager):
    @retry(retry=retry_if_exception_type(ConnectorException), wait=wait_fixed(1))
    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        """Unlike the library's own method, this waits out an outage and does not mind a job that was taken away."""
        await self.connector.execute_query_async("DELETE FROM procrastinate_jobs WHERE id = %(id)s", id=job.id)

    @retry(retry=retry_if_exception_type(ConnectorException), wait=wait_fixed(1))
    async def listen_for_jobs(
        self, *, on_notification: NotificationCallback, queues: Iterable[str] | None = None
    ) -> None:
        """Jobs are polled for too, so a listener that can't connect is no reason to drop those that are running."""
        await super().listen_for_jobs(on_notification=on_notification, queues=queues)


class Queue:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._connector = PsycopgConnector(
            kwargs=libpq_arguments(database.url),
            configure=_autocommit,
            min_size=1,
            max_size=3,
            timeout=5,
            # The pool doubles its pause between tries. It gives up early and starts over, so that stays short.
            reconnect_timeout=1,
            reconnect_failed=AsyncConnectionPool.check,
        )
        self._app = App(connector=self._connector)
        self._app.job_manager = _Jobs(self._connector)

    @asynccontextmanager
    async def opened(self, listeners: int = 0) -> AsyncIterator["Queue"]:
        """Refuses to open unless the server also has room for the connections that the process will listen on."""
        await self._check_room(1 + listeners)
        async with self._app.open_async():
            yield self

    async def add(self, thread: Thread) -> None:
        """The lock lets one worker have the thread at a time. One job that waits behind that is enough."""
        job = self._app.configure_task("drive", lock=thread.id, queueing_lock=thread.id)
        try:
            with suppress(AlreadyEnqueued):
                await job.defer_async(thread=list(astuple(thread)))
        except ConnectorException as error:
            raise await self._note_failure(error) from error

    def on_job(self, work: Callable[[Thread, int], Awaitable[None]]) -> None:
        @self._app.task(name="drive", pass_context=True)
        async def drive(context: JobContext, thread: list[str]) -> None:
            assert context.job.id
            await work(Thread(*thread), context.job.id)

    async def take_jobs(self, max_at_once: int) -> None:
        """Works until the database fails, or finds this worker dead. Either way, the worker's jobs are cancelled."""
        try:
            await self._app.run_worker_async(
                concurrency=max_at_once,
                install_signal_handlers=False,
                shutdown_graceful_timeout=0,
                fetch_job_polling_interval=_POLL_SECONDS,
                update_heartbeat_interval=HEARTBEAT_SECONDS,
            )
        except ConnectorException as error:
            await self._note_failure(error)
        else:
            await self._note_failure(StoreError("the worker's heartbeat or its queue is out of reach"))

    async def take_from_dead_workers(self) -> list[Thread]:
        """Deletes their jobs, which frees each thread's lock and raises the fence. Returns the jobs' threads."""
        is_orphaned = _jobs.c.worker_id.is_(None) | _jobs.c.worker_id.not_in(_LIVING)
        delete = _jobs.delete().where(sa.text("status = 'doing'"), is_orphaned).returning(_jobs.c.args)
        deleted = await self._database.run(lambda db: db.connection.scalars(delete).all())
        return [Thread(*arguments["thread"]) for arguments in deleted]

    async def _check_room(self, count: int) -> None:
        """The pool itself would try for half a minute, and then not say why it failed."""
        url = self._database.url
        try:
            async with AsyncExitStack() as connections:
                for _ in range(count):
                    await connections.enter_async_context(await AsyncConnection.connect(**libpq_arguments(url)))
        except OperationalError as error:
            raise explain_failure_to_open(url, error) from None

    async def _note_failure(self, error: Exception) -> StoreError:
        failure = explain_outage(self._database.url, error.__cause__ or error)
        self._database.condition.note_failure(failure)
        if isinstance(error.__cause__, ReadOnlySqlTransaction):
            await self._connector.pool.drain()  # After a failover, only a new connection reaches the new primary.
        return failure


def count_workers(db: Transaction) -> int:
    return len(db.connection.scalars(_LIVING).all())


def fence(job: int, db: sa.Connection) -> None:
    """Raises if the job has been taken away, and locks its row so that nobody can take it before the commit."""
    if not db.scalar(_LOCK_JOB, {"job": job}):
        raise SupersededError
