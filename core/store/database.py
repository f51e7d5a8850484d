"""Opening the database, bringing its schema up to date, and running transactions on it."""

import asyncio
import functools
import json
import re
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import astuple
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import AsyncFileLock

from core.errors import SettingsError, StoreError
from core.events import Event
from core.ports.dispatcher import Heed
from core.settings.environment import Settings
from core.settings.user_files import private_file, private_folder
from core.store.engines import database_url, engine_for, is_postgres, name_of
from core.text.masking.masker import Masker
from core.values import Thread

P = ParamSpec("P")
T = TypeVar("T")
Listener = Callable[[Thread, Event], None]

SIGNALS = "shellhand"  # The channel for PostgreSQL's NOTIFY.
# Runs first in each transaction of this context, and raises if its process has lost the right to write.
FENCE: ContextVar[Callable[[sa.Connection], None] | None] = ContextVar("fence", default=None)
_IS_URGENT = ContextVar("is_urgent", default=False)


class Database:
    def __init__(self, url: sa.URL, masker: Masker) -> None:
        self.url, self.masker, self.is_shared = url, masker, is_postgres(url)
        self._engine = engine_for(url)
        self._turn = asyncio.Lock()  # SQLite has one writer, and this queue is fair where its own is not.
        self._line = asyncio.Semaphore(2)  # All but the urgent wait here first: one runs, and one is ready to.
        # Once it is committed, these are told of each event and each signal from this process.
        self.listeners: list[Listener] = []
        self.heeders: list[Heed] = []
        self.on_failure: list[Callable[[], None]] = []

    @classmethod
    async def open(cls, settings: Settings, url: sa.URL | None = None) -> Self:
        try:
            database = cls(url or database_url(settings), settings.masker)
        except (sa.exc.ArgumentError, ValueError) as error:
            raise SettingsError(f"DATABASE_URL can't be used: {_in_a_line(error)}.") from None
        name = name_of(database.url)
        try:
            private_folder(settings.shellhand_home)
            async with AsyncExitStack() as stack:
                if not database.is_shared:
                    private_file(Path(name))  # SQLite gives its other files the same mode.
                    await stack.enter_async_context(AsyncFileLock(f"{name}.lock", mode=0o600))
                await database.run(_migrate)
        except (OSError, StoreError, sa.exc.DBAPIError, CommandError) as error:
            await database.close()
            if isinstance(error, CommandError):
                raise SettingsError(f"{name} was written by a newer shellhand. Upgrade this one.") from None
            cause = _in_a_line(error.__cause__ or error)
            # Service managers start the bot again, except after wrong settings.
            kind = StoreError if database.is_shared and _may_be_late(cause) else SettingsError
            raise kind(
                f"The database {name} can't be opened: {cause}. Check SHELLHAND_HOME and DATABASE_URL."
            ) from None
        return database

    async def run(self, work: Callable[[sa.Connection], T]) -> T:
        """One transaction. If the caller is cancelled, it never starts, or it finishes before any later one does."""
        async with nullcontext() if _IS_URGENT.get() else self._line:
            running = asyncio.create_task(self._run(work))
            running.add_done_callback(lambda done: done.cancelled() or done.exception())  # Its caller may be gone.
            return await asyncio.shield(running)

    async def close(self) -> None:
        async with self._turn:
            await self._engine.dispose()

    async def _run(self, work: Callable[[sa.Connection], T]) -> T:
        appended: list[tuple[Thread, Event]] = []
        signals: list[tuple[Thread, str]] = []
        try:
            async with self._turn, self._engine.begin() as connection:
                connection.info.update(appended=appended, signals=signals, masker=self.masker, locks=set())
                if fence := FENCE.get():
                    await connection.run_sync(fence)
                result = await connection.run_sync(work)
        except (sa.exc.OperationalError, sa.exc.InternalError, sa.exc.InterfaceError) as error:
            for tell in self.on_failure:
                tell()
            raise StoreError(f"The database failed: {_in_a_line(error)}.") from error
        for thread, event in appended:
            for listener in self.listeners:
                listener(thread, event)
        for thread, kind in signals:
            for heed in self.heeders:
                heed(thread, kind)
        return result


@contextmanager
def urgently() -> Iterator[None]:
    """Its transactions go before those that are waiting."""
    token = _IS_URGENT.set(True)
    try:
        yield
    finally:
        _IS_URGENT.reset(token)


def lock(db: sa.Connection, name: str) -> None:
    """Until the transaction ends. On SQLite, it has the whole database already."""
    if db.dialect.name == "postgresql" and name not in db.info["locks"]:
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtextextended(f"shellhand {name}", 0))))
        db.info["locks"].add(name)


def signal(db: sa.Connection, thread: Thread, kind: str) -> None:
    """Tells every process that cares, if the transaction is committed."""
    db.info["signals"].append((thread, kind))
    if db.dialect.name == "postgresql":
        db.execute(sa.select(sa.func.pg_notify(SIGNALS, json.dumps([astuple(thread), kind]))))


@asynccontextmanager
async def opened(settings: Settings, url: sa.URL | None = None) -> AsyncIterator[Database]:
    database = await Database.open(settings, url)
    try:
        yield database
    finally:
        await database.close()


class Queries:
    def __init__(self, database: Database) -> None:
        self.database = database


Q = TypeVar("Q", bound=Queries)


def transaction(
    method: Callable[Concatenate[Q, sa.Connection, P], T],
) -> Callable[Concatenate[Q, P], Coroutine[Any, Any, T]]:
    """Turns a plain method that takes a connection into an async one that runs as one transaction."""

    @functools.wraps(method)
    async def run(self: Q, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.database.run(lambda db: method(self, db, *args, **kwargs))

    return run


def _in_a_line(error: BaseException) -> str:
    return str(getattr(error, "orig", error)).strip().partition("\n")[0].rstrip(".")


def _may_be_late(cause: str) -> bool:
    """Whether PostgreSQL did not answer, or is starting. A failed connection has no error code to go by."""
    return bool(re.search(r"Connection refused|timeout expired|unreachable|resolve host|the database system is", cause))


def _migrate(db: sa.Connection) -> None:
    lock(db, "schema")
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "core.store:migrations")
    command.upgrade(config, "head")
