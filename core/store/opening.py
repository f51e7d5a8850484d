"""Opens the database and brings its schema up to date, or says why it can't."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import sqlalchemy as sa
from filelock import AsyncFileLock

from core.errors import SettingsError, ShellhandError, StoreError
from core.settings.environment import Settings
from core.settings.user_files import private_file, private_folder
from core.store.database import Database
from core.store.engines import database_url, first_line, is_postgres, name_of
from core.store.faults import fix_for
from core.store.tables import SCHEMA_VERSION
from core.store.transaction import Transaction

# A failed connection has no error code, so only these words tell that PostgreSQL did not answer, or is busy.
_SERVER_IS_LATE = re.compile(
    r"Connection refused|timeout expired|unreachable|resolve host|the database system is|too many|connection slots"
)
_ENCODINGS = ("UTF8", "SQL_ASCII")  # The second stores bytes as they come, so it holds UTF-8 too.
_versions = sa.table("alembic_version", sa.column("version_num"))


@asynccontextmanager
async def open_database(settings: Settings, url: sa.URL | None = None) -> AsyncIterator[Database]:
    try:
        database = Database(url or database_url(settings))
    except (sa.exc.ArgumentError, ValueError) as error:
        raise SettingsError(f"DATABASE_URL can't be used: {first_line(error)}.") from None
    try:
        await _prepare(database, settings)
        yield database
    finally:
        await database.close()


async def _prepare(database: Database, settings: Settings) -> None:
    try:
        private_folder(settings.shellhand_home)
        if is_postgres(database.url):
            await database.run(_check_encoding)
            await database.run(_migrate)
            return
        file = private_file(Path(name_of(database.url)))  # SQLite gives its other files the same mode.
        async with AsyncFileLock(f"{file}.lock", mode=0o600):
            await database.run(_migrate)
    except (OSError, StoreError, sa.exc.DBAPIError) as error:
        raise explain_failure_to_open(database.url, error) from None


def explain_failure_to_open(url: sa.URL, error: Exception) -> ShellhandError:
    cause = first_line(error.__cause__ or error)
    fix = fix_for(cause) or "Check SHELLHAND_HOME and DATABASE_URL."
    message = f"The database {name_of(url)} can't be opened: {cause}. {fix}"
    if is_postgres(url) and _SERVER_IS_LATE.search(cause):
        return StoreError(message)  # Service managers start the bot again, except after wrong settings.
    return SettingsError(message)


def _check_encoding(db: Transaction) -> None:
    encoding = db.connection.exec_driver_sql("SHOW server_encoding").scalar_one()
    if encoding not in _ENCODINGS:
        raise SettingsError(
            f"The database {name_of(db.connection.engine.url)} is in {encoding}, which lacks characters that people "
            "send. Make one with: CREATE DATABASE shellhand ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0"
        )


def _migrate(db: Transaction) -> None:
    db.lock("schema")
    if _schema_version(db.connection) == SCHEMA_VERSION:
        return
    from alembic import command, config, util  # Alembic is slow to load, and most starts don't need it.

    settings = config.Config(attributes={"connection": db.connection})
    settings.set_main_option("script_location", "core.store:migrations")
    try:
        command.upgrade(settings, "head")
    except util.CommandError:
        name = name_of(db.connection.engine.url)
        raise SettingsError(f"{name} was written by a newer shellhand. Upgrade this one.") from None


def _schema_version(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(_versions.name):
        return None
    return connection.scalars(sa.select(_versions.c.version_num)).first()
