import asyncio
import json
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from core.errors import SettingsError
from core.events import Notice
from core.log import Log
from core.settings import Settings
from core.store.database import Database
from core.store.memory import Memory
from core.store.tables import metadata
from core.store.threads import Threads


@pytest.fixture
def open_database(variables, stack):
    async def open_it():
        database = await Database.open(Settings.parse(variables))
        stack.push_async_callback(database.close)
        return database

    return open_it


async def test_the_migrations_make_the_schema_that_the_code_uses(open_database):
    database = await open_database()
    assert await database.run(lambda db: compare_metadata(MigrationContext.configure(db), metadata)) == []


async def test_a_database_of_the_first_format_opens_whole(open_database, tmp_path):
    (tmp_path / "home").mkdir()
    with (engine := sa.create_engine(f"sqlite:///{tmp_path}/home/shellhand.db")).begin() as db:
        config = Config(attributes={"connection": db})
        config.set_main_option("script_location", "core.store:migrations")
        command.upgrade(config, "1")
        db.exec_driver_sql("INSERT INTO threads VALUES ('abc', 'slack:C1', '1.0', 2, 2, 2)")
        event = '{"type": "action_ended", "seq": 1, "action": 0, "ok": true, "output": "kept", "status": "exit 0"}'
        db.exec_driver_sql("INSERT INTO events VALUES ('abc', 1, 'action_ended', ?)", (event,))
        usage = {"input_tokens": 7, "output_tokens": 2, "cached_tokens": 0}
        reply = json.dumps({"type": "reply", "seq": 2, "at": "2026-01-02T03:04:05Z", "usage": usage})
        db.exec_driver_sql("INSERT INTO events VALUES ('abc', 2, 'reply', ?)", (reply,))
    engine.dispose()
    threads = Threads(await open_database())
    log = await Log.load(threads, await threads.get("slack:C1", "1.0"))
    assert (log.thread.id, log.events[0].output) == ("abc", "kept")
    assert [(await Memory(threads.database).usage("slack:C1", today=today)).tokens for today in (False, True)] == [9, 0]


async def test_writers_that_start_together_lose_nothing(open_database):
    async def write(name):
        threads = Threads(await open_database())
        log = await Log.load(threads, await threads.get("console:test", "shared"))
        for number in range(25):
            await log.append(Notice(text=f"{name}{number}"))
        return log

    log, _ = await asyncio.gather(write("a"), write("b"))
    await log.append()
    assert [event.seq for event in log.events] == list(range(1, 51))
    assert len({event.text for event in log.events}) == 50


async def test_a_cancelled_write_is_finished_before_the_next_read(open_database):
    threads = Threads(await open_database())
    thread = await threads.get("console:test", "one")
    writing = asyncio.create_task(threads.append(thread, [Notice(text="kept")], 0))
    await asyncio.sleep(0)
    writing.cancel()
    assert [event.text for event in (await Log.load(threads, thread)).events] == ["kept"]


async def test_a_newer_or_foreign_database_is_refused_untouched(open_database, tmp_path, variables):
    await (await open_database()).close()
    with closing(sqlite3.connect(tmp_path / "home/shellhand.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(SettingsError, match="newer shellhand"):
        await open_database()

    (tmp_path / "notes.txt").write_text("not a database, " * 100)
    variables["DATABASE_URL"] = f"sqlite:///{tmp_path}/notes.txt"
    with pytest.raises(SettingsError, match="not a database"):
        await open_database()
    assert (tmp_path / "notes.txt").read_text() == "not a database, " * 100
