"""`shellhand database`."""

import asyncio
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from bots.cli.progress import say
from bots.cli.serve import only_server
from bots.cli.wiring import Wiring
from core.errors import SettingsError
from core.store.database import opened
from core.store.engines import default_file, name_of, sqlite_url
from core.store.move import copy_all
from core.text import count


def run_upgrade() -> None:
    async def upgrade() -> None:
        async with opened(Wiring.load().settings) as database:
            say(f"The database {name_of(database.url)} is up to date.")

    asyncio.run(upgrade())


def run_move(file: Path | None) -> None:
    wiring = Wiring.load()
    settings, file = wiring.settings, file or default_file(wiring.settings)
    if not wiring.has_workers:
        raise SettingsError("Set DATABASE_URL to the PostgreSQL database that it should move to.")
    if not file.is_file():
        raise SettingsError(f"There is no file {file}. Name the SQLite database.")

    async def move() -> dict[str, int]:
        async with opened(settings, sqlite_url(file)), opened(settings) as target:
            with sa.create_engine(
                sa.URL.create("sqlite", database=str(file)), poolclass=sa.NullPool
            ).connect() as source:
                source.exec_driver_sql("BEGIN")  # One snapshot of all its tables.
                return await target.run(partial(copy_all, source=source))

    with only_server(settings):
        rows = asyncio.run(move())
    say(f"Copied {count(rows['threads'], 'thread')} with {count(rows['events'], 'event')}. {file} is kept as a backup.")
