"""Turns `DATABASE_URL` into an engine."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from core.errors import MissingExtraError, SettingsError
from core.settings.environment import Settings

# With these, a server that has gone silent is noticed in ten seconds. The URL may say otherwise.
_TIMEOUTS = {"connect_timeout": "10", "tcp_user_timeout": "10000", "keepalives_idle": "5", "keepalives_interval": "2"}
_READ_ONLY = "25006"
_EXAMPLES = "DATABASE_URL should be like sqlite:////var/lib/shellhand.db or postgresql://user:password@host/shellhand."


def database_url(settings: Settings) -> sa.URL:
    if not settings.database_url:
        return sqlite_url(default_file(settings))
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except (sa.exc.ArgumentError, ValueError):
        raise SettingsError(_EXAMPLES) from None
    backend = url.get_backend_name().lower()
    if backend in ("postgres", "postgresql"):
        return _postgres_url(url)
    path = Path(os.path.expanduser(url.database or ""))
    if backend != "sqlite" or url.database in (None, "", ":memory:") or os.path.isdir(path):
        raise SettingsError(_EXAMPLES)
    return sqlite_url(path)


def default_file(settings: Settings) -> Path:
    return settings.shellhand_home / "shellhand.db"


def sqlite_url(path: Path) -> sa.URL:
    return sa.URL.create("sqlite", database=str(path))


def is_postgres(url: sa.URL) -> bool:
    return url.get_backend_name() == "postgresql"


def name_of(url: sa.URL) -> str:
    """Returns a name to show to people. It has no password in it."""
    if is_postgres(url):
        return f"{url.database or url.username} at {url.host or 'this machine'}"
    return str(url.database)


def first_line(error: BaseException) -> str:
    """Returns the driver's own words for the error, without the statement that SQLAlchemy adds."""
    message = str(getattr(error, "orig", error)).strip()
    return message.partition("\n")[0].rstrip(".")


def libpq_arguments(url: sa.URL) -> dict[str, Any]:
    return {**url.translate_connect_args(username="user", database="dbname"), **url.query}


def engine_for(url: sa.URL) -> sa.Engine:
    return _postgres_engine(url) if is_postgres(url) else _sqlite_engine(url)


def set_durable(connection: sa.Connection, is_durable: bool) -> None:
    """Says whether SQLite's next commit waits for the disk. PostgreSQL's always does."""
    connection.info["is_durable"] = is_durable


def _postgres_url(url: sa.URL) -> sa.URL:
    if "@" in (url.host or ""):
        raise SettingsError("DATABASE_URL has an @ in its password. Write that as %40.")
    if not find_spec("procrastinate"):
        raise MissingExtraError("PostgreSQL", "postgres")
    return url.set(drivername="postgresql+psycopg", query={**_TIMEOUTS, **url.query, "client_encoding": "utf8"})


def _postgres_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(url, hide_parameters=True, pool_pre_ping=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        # A process that is frozen in the middle of a transaction must not keep its locks.
        connection.execute("SET idle_in_transaction_session_timeout = '5s'")
        connection.commit()

    @sa.event.listens_for(engine, "handle_error")
    def leave_read_only_server(context: sa.engine.ExceptionContext) -> None:
        # After a failover, only a new connection reaches the new primary.
        if getattr(context.original_exception, "sqlstate", None) == _READ_ONLY:
            context.is_disconnect = True

    return engine


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(url, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        connection.isolation_level = None  # The driver then leaves BEGIN to the listener below.
        for pragma in ("busy_timeout = 30000", "journal_mode = WAL", "foreign_keys = ON"):
            connection.execute(f"PRAGMA {pragma}")

    @sa.event.listens_for(engine, "begin")
    def begin(connection: sa.Connection) -> None:
        is_durable = connection.info.pop("is_durable", True)
        if is_durable != connection.info.get("was_durable"):
            connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if is_durable else 'NORMAL'}")
            connection.info["was_durable"] = is_durable
        # With a plain BEGIN, a read and then a write fails at once if another process has written between.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine
