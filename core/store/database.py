"""Opening the database, bringing its schema up to date, and running transactions on it."""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import AsyncFileLock
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from core.errors import SettingsError
from core.events import Event
from core.masking import Masker
from core.ports import Thread
from core.settings import Settings
from core.user_files import private_file, private_folder

P = ParamSpec("P")
T = TypeVar("T")
Listener = Callable[[Thread, Event], None]


class Database:
    def __init__(self, engine: AsyncEngine, masker: Masker) -> None:
        self._engine, self.masker = engine, masker
        self._turn = asyncio.Lock()  # SQLite has one writer, and this queue is fair where its own is not.
        self.listeners: list[Listener] = []  # Told of each event, once it is committed.

    @classmethod
    async def open(cls, settings: Settings) -> Self:
        path = _sqlite_path(settings)
        database = cls(_sqlite_engine(path), settings.masker)
        try:
            private_folder(settings.shellhand_home)
            private_file(path)  # SQLite gives its other files the same mode.
            async with AsyncFileLock(f"{path}.lock", mode=0o600):
                await database.run(_migrate)
        except (OSError, sa.exc.DBAPIError, CommandError) as error:
            await database.close()
            if isinstance(error, CommandError):
                raise SettingsError(f"{path} was written by a newer shellhand. Upgrade this one.") from None
            cause = error if isinstance(error, OSError) else error.orig
            raise SettingsError(
                f"The database {path} can't be opened: {cause}. Check SHELLHAND_HOME and DATABASE_URL."
            ) from None
        return database

    async def run(self, work: Callable[[sa.Connection], T]) -> T:
        """One transaction. It finishes even if the caller is cancelled, and before any later one starts."""
        return await asyncio.shield(self._run(work))

    async def close(self) -> None:
        async with self._turn:
            await self._engine.dispose()

    async def _run(self, work: Callable[[sa.Connection], T]) -> T:
        appended: list[tuple[Thread, Event]] = []
        async with self._turn, self._engine.begin() as connection:
            connection.info.update(appended=appended, masker=self.masker)
            result = await connection.run_sync(work)
        for thread, event in appended:
            for listener in self.listeners:
                listener(thread, event)
        return result


@asynccontextmanager
async def opened(settings: Settings) -> AsyncIterator[Database]:
    database = await Database.open(settings)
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


def _sqlite_path(settings: Settings) -> Path:
    if not settings.database_url:
        return settings.shellhand_home / "shellhand.db"
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if not url or url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise SettingsError("DATABASE_URL should name a SQLite file, as in sqlite:////var/lib/shellhand.db.")
    return Path(str(url.database)).expanduser()


def _sqlite_engine(path: Path) -> AsyncEngine:
    engine = create_async_engine(sa.URL.create("sqlite+aiosqlite", database=str(path)), hide_parameters=True)

    @sa.event.listens_for(engine.sync_engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        connection.isolation_level = None
        for pragma in ("busy_timeout = 30000", "journal_mode = WAL", "foreign_keys = ON"):
            connection.cursor().execute(f"PRAGMA {pragma}")

    @sa.event.listens_for(engine.sync_engine, "begin")
    def begin(connection: sa.Connection) -> None:
        # With a plain BEGIN, a read and then a write fails at once if another process has written between.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine


def _migrate(db: sa.Connection) -> None:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", "core.store:migrations")
    command.upgrade(config, "head")
