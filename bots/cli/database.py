"""`shellhand database`."""

import asyncio
import json
import sqlite3
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from bots.app.serve import only_server
from bots.app.wiring import Wiring
from bots.stderr import say
from core.errors import SettingsError
from core.store.engines import default_file, name_of, sqlite_url
from core.store.move import copy_all
from core.store.opening import open_database
from core.store.sqlite_file import check_for_damage
from core.text.wording import count


def run_upgrade() -> None:
    async def upgrade() -> None:
        async with open_database(Wiring.load().settings) as database:
            say(f"The database {name_of(database.url)} is up to date.")

    asyncio.run(upgrade())


def run_move(file: Path | None) -> None:
    wiring = Wiring.load()
    settings = wiring.settings
    file = file or default_file(settings)
    if not wiring.has_workers:
        raise SettingsError("Set DATABASE_URL to the PostgreSQL database that it should move to.")
    if not file.is_file():
        raise SettingsError(f"There is no file {file}. Name the SQLite database.")

    async def move(snapshot: Path) -> dict[str, int]:
        async with open_database(settings, sqlite_url(snapshot)) as migrated, open_database(settings) as target:
            await wiring.share_identity(migrated)
            engine = sa.create_engine(sqlite_url(snapshot), poolclass=sa.NullPool, json_deserializer=_json_or_text)
            with engine.connect() as source:
                return await target.run(partial(copy_all, source=source))

    with only_server(settings, file), tempfile.TemporaryDirectory(dir=settings.shellhand_home) as scratch:
        rows = asyncio.run(move(_snapshot(file, Path(scratch, file.name))))
    say(f"Copied {count(rows['threads'], 'thread')} with {count(rows['events'], 'event')}. {file} is kept as a backup.")


def _snapshot(file: Path, copy: Path) -> Path:
    """The file itself stays as it is, so that an older shellhand can still open it."""
    try:
        with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(copy)) as target:
            source.execute("SELECT 1 FROM alembic_version, threads, events LIMIT 1")
            source.backup(target)
    except sqlite3.Error as error:
        raise SettingsError(f"{file} can't be copied as a database of shellhand's: {error}.") from None
    check_for_damage(file)
    return copy


def _json_or_text(text: str) -> object:
    """PostgreSQL takes only JSON, so a damaged event is kept as a string."""
    try:
        return json.loads(text)
    except ValueError:
        return text
