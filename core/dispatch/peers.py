"""Hears from the other processes through PostgreSQL, and agrees with them on who posts."""

import asyncio
import zlib
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

import psycopg
import sqlalchemy as sa
import structlog

from core.store.database import Database
from core.store.engines import first_line, libpq_arguments
from core.store.faults import fix_for
from core.store.transaction import NOTIFY_CHANNEL
from core.thread.bus import Signal
from core.thread.log import ThreadLogs

logger = structlog.get_logger()

Connection = psycopg.AsyncConnection[Any]

_POLL_SECONDS = 0.1
_POLLS_PER_PING = 10
_RECONNECT_SECONDS = 1
# A `serve` that has caught up with a platform shares a lock of this class. The lock goes with its connection, as at
# a crash or a restart of the database, and that tells the workers to wait.
_CAUGHT_UP = 0x5E11
_CAUGHT_UP_PLATFORMS = sa.text(
    "SELECT objid::bigint FROM pg_locks JOIN pg_database ON database = pg_database.oid "
    f"WHERE datname = current_database() AND locktype = 'advisory' AND classid = {_CAUGHT_UP} AND objsubid = 2"
)


class PostgresCatchUp:
    """`CatchUp` for a worker, which learns through the database whether `serve` has read back what it missed."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def is_caught_up(self, platform: str) -> bool:
        numbers = await self._database.run(lambda db: db.connection.scalars(_CAUGHT_UP_PLATFORMS).all())
        return _number_of(platform) in numbers

    async def wait(self, platform: str) -> None:
        while not await self.is_caught_up(platform):  # noqa: ASYNC110
            await asyncio.sleep(2 * _POLL_SECONDS)


class PostgresPeers:
    def __init__(self, logs: ThreadLogs) -> None:
        self._arguments = libpq_arguments(logs.database.url)
        self._logs = logs
        self._last_cause: str | None = None

    async def serve(self, platform: str, on_change: Callable[[bool], None], is_caught_up: Callable[[], bool]) -> None:
        condition = self._logs.database.condition
        subject = f"listener for {platform}"

        async def listen(connection: Connection) -> NoReturn:
            condition.clear(subject)
            await self._listen_as_server(connection, platform, on_change, is_caught_up)

        while True:
            cause = await self._listen_until_lost(listen, on_gap=lambda: on_change(False))
            condition.report(subject, f"Nothing is posted without a connection to listen on: {cause}")
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def work(self, on_gap: Callable[[], None], while_deaf: Callable[[], Awaitable[None]]) -> None:
        """Passes all signals to the bus, for ever. `on_gap` is called whenever some may have been missed.

        While there is no connection to listen on, `while_deaf` is called about once a second.
        """
        while True:
            cause = await self._listen_until_lost(self._listen_as_worker, on_gap)
            if cause != self._last_cause:
                logger.warning("not listening, so stops are looked for each second", cause=cause)
            self._last_cause = cause
            await while_deaf()
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _listen_until_lost(
        self, listen: Callable[[Connection], Awaitable[NoReturn]], on_gap: Callable[[], None]
    ) -> str:
        """Returns why the connection was lost, or could not be made."""
        try:
            async with await psycopg.AsyncConnection.connect(autocommit=True, **self._arguments) as connection:
                try:
                    await connection.execute("SET idle_session_timeout = '10s'")  # A frozen process loses its locks.
                    await connection.execute(f"LISTEN {NOTIFY_CHANNEL}")
                    self._last_cause = None
                    self._logs.forget_all()
                    on_gap()
                    await listen(connection)
                finally:
                    on_gap()
        except psycopg.Error as error:
            cause = first_line(error)
            return f"{cause}. {fix_for(cause)}".strip()

    async def _listen_as_worker(self, connection: Connection) -> NoReturn:
        while True:
            await connection.execute("SELECT 1")
            await self._pass_on_signals(connection, _POLLS_PER_PING * _POLL_SECONDS)

    async def _listen_as_server(
        self, connection: Connection, platform: str, on_change: Callable[[bool], None], is_caught_up: Callable[[], bool]
    ) -> NoReturn:
        may_post = False
        workers_may_go_on = False
        while True:
            if may_post:
                await connection.execute("SELECT 1")
            elif await _try_to_become_poster(connection, platform):
                may_post = True
                on_change(True)
            for _ in range(_POLLS_PER_PING):
                if workers_may_go_on != is_caught_up():
                    workers_may_go_on = not workers_may_go_on
                    verb = "lock" if workers_may_go_on else "unlock"
                    await connection.execute(f"SELECT pg_advisory_{verb}_shared({_CAUGHT_UP}, {_number_of(platform)})")
                await self._pass_on_signals(connection, _POLL_SECONDS, only_on=platform)

    async def _pass_on_signals(self, connection: Connection, seconds: float, only_on: str | None = None) -> None:
        async for notification in connection.notifies(timeout=seconds):
            signal = Signal.from_payload(notification.payload)
            if signal and only_on in (None, signal.thread.platform):  # Each platform has a connection of its own.
                self._logs.bus.deliver(signal)


async def _try_to_become_poster(connection: Connection, platform: str) -> bool:
    name = f"shellhand role {platform}"
    cursor = await connection.execute("SELECT pg_try_advisory_lock(hashtextextended(%s, 0))", [name])
    return await cursor.fetchone() == (True,)


def _number_of(platform: str) -> int:
    return zlib.crc32(platform.encode()) >> 1
