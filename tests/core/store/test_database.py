import asyncio
import json
import sqlite3
import time
from collections import defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from core.errors import SettingsError, StoreError
from core.events import NotesChanged, Notice
from core.settings.environment import Settings
from core.store.arrivals import Arrival, Arrivals
from core.store.database import Database, urgently
from core.store.deliveries import Deliveries, Slot
from core.store.memory import Memory
from core.store.tables import metadata
from core.store.tables import threads as threads_table
from core.store.threads import Threads, open_aside
from core.store.upkeep import Upkeep
from core.thread.log import Log
from core.values import Person
from tests.engines.postgres import PASSWORD


@pytest.fixture
def open_database(variables, stack):
    async def open_it():
        database = await Database.open(Settings.parse(variables))
        stack.push_async_callback(database.close)
        return database

    return open_it


async def test_the_migrations_make_the_schema_that_the_code_uses(open_database, either_database):
    database, *_ = await asyncio.gather(*(open_database() for _ in range(1 + 2 * bool(either_database))))
    ours = {"include_name": lambda name, *_: not str(name).startswith("procrastinate")}
    assert await database.run(lambda db: compare_metadata(MigrationContext.configure(db, opts=ours), metadata)) == []


@pytest.fixture
def first_format(tmp_path):
    """Puts the stored database in place, and returns its logs as they are in the file."""
    (tmp_path / "home").mkdir()
    with closing(sqlite3.connect(tmp_path / "home/shellhand.db")) as database:
        database.executescript(Path(__file__).with_name("format_1.sql").read_text())
        logs = defaultdict(list)
        for thread, data in database.execute("SELECT thread_id, data FROM events ORDER BY seq"):
            logs[thread].append(json.loads(data))
    return logs


async def assert_whole(database, stored):
    def holds(new, old):
        if isinstance(old, dict):
            return all(holds(new[key], value) for key, value in old.items())
        return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old

    threads = Threads(database)
    logs = {thread.id: await Log.load(threads, thread) for thread in await threads.all(None)}
    assert logs.keys() == stored.keys()
    for name, log in logs.items():
        assert holds([event.model_dump(mode="json") for event in log.events], stored[name])
    assert sorted(log.last_task.ending.type for log in logs.values() if not log.task) == ["answered", "stopped"]
    [waiting] = await threads.unfinished("slack")
    assert logs[waiting.id].open_approval
    replies = sum(event["type"] == "reply" for events in stored.values() for event in events)
    assert (await Memory(database).usage("slack:C1", today=False)).tokens == replies * 110


async def test_a_database_of_the_first_format_opens_whole(open_database, first_format):
    await assert_whole(await open_database(), first_format)


@pytest.mark.slow
async def test_one_command_moves_it_to_postgres(open_database, first_format, postgres_server, variables, shellhand):
    assert "Set DATABASE_URL" in (await shellhand("database", "move")).stderr
    old = Threads(await open_database())
    note = NotesChanged(by=Person(id="U1", name="alice"), note="kept", is_kept=True)
    await old.append(thread := (await old.all(None))[0], [note], 0)
    variables["DATABASE_URL"] = postgres_server.new_database()
    assert "Copied 3 threads" in (await shellhand("database", "move")).stderr
    assert "has threads already" in (await shellhand("database", "move")).stderr
    new = Threads(await open_database())
    assert await Upkeep(new.database).agree_on("sandbox_owner", "other") == Path("home/sandbox_owner").read_text()
    for table in (table for table in metadata.sorted_tables if table.name != "facts"):
        rows = lambda db, table=table: db.execute(sa.select(table).order_by(*table.primary_key)).all()  # noqa: E731
        assert await new.database.run(rows) == await old.database.run(rows)
    await new.append(thread, [note.model_copy(update={"note": "added"})], 0)
    assert await Memory(new.database).notes(thread.channel) == ("kept", "added")


async def test_several_processes_can_migrate_at_once(either_database, shellhand):
    for program in await asyncio.gather(*(shellhand("database", "upgrade") for _ in range(3))):
        assert (program.status, "is up to date" in program.stderr) == (0, True)


async def test_writers_that_start_together_lose_nothing(open_database, either_database):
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


async def test_a_write_whose_outcome_was_not_heard_is_made_once(open_database, monkeypatch):
    threads = Threads(database := await open_database())
    log = await Log.load(threads, await threads.get("console:test", "one"))

    async def commit_unheard(work):
        monkeypatch.undo()
        await database.run(work)
        raise StoreError("The connection broke.")

    monkeypatch.setattr(database, "run", commit_unheard)
    await log.append(Notice(text="once"))
    assert [event.text for event in log.events] == ["once"]


async def test_pruning_takes_only_threads_that_are_old_and_finished(open_database, either_database):
    threads, deliveries = Threads(database := await open_database()), Deliveries(database)
    made = {}
    for name in ("old", "new", "busy", "unposted", "new aside"):
        made[name] = thread = await Arrivals(database).accept(Arrival("slack:C1", name, name, 1), Notice(text=name))
        await deliveries.begin(Slot(thread, 1))
        await threads.settle(thread, int(name != "busy"))
        await deliveries.advance(thread, int(name != "unposted"))
    for name, age in (("old", 9), ("new aside", 1)):
        aside = await database.run(partial(open_aside, parent=made[name]))
        made[aside.id] = aside, age
    for name, entry in made.items():
        thread, age = entry if isinstance(entry, tuple) else (entry, 6 if name == "new" else 8)
        aged = threads_table.update().filter_by(id=thread.id).values(active_at=int(time.time()) - age * 86_400)
        await database.run(lambda db, aged=aged: db.execute(aged))
    assert await Upkeep(database).prune(days=7) == 1
    assert sorted(each.ref for each in await threads.all(None)) == ["busy", "new", "new aside", "new aside", "unposted"]


@pytest.mark.slow
async def test_a_newer_or_unreachable_postgres_is_refused_with_no_password_shown(postgres, shellhand, variables):
    await shellhand("database", "upgrade")
    with psycopg.connect(variables["DATABASE_URL"], autocommit=True) as database:
        database.execute("UPDATE alembic_version SET version_num = '999'")
        assert "newer shellhand" in (await shellhand("log")).stderr
        assert database.execute("SELECT * FROM alembic_version").fetchall() == [("999",)]
    variables["DATABASE_URL"] = variables["DATABASE_URL"].replace("/test", "/missing")
    program = await shellhand("log")
    assert (program.status, "does not exist" in program.stderr, PASSWORD in program.stderr) == (2, True, False)


async def test_a_cancelled_write_is_finished_before_the_next_read(open_database):
    threads = Threads(await open_database())
    thread = await threads.get("console:test", "one")
    writing = asyncio.create_task(threads.append(thread, [Notice(text="kept")], 0))
    await asyncio.sleep(0)
    writing.cancel()
    assert [event.text for event in (await Log.load(threads, thread)).events] == ["kept"]


async def test_an_urgent_transaction_overtakes_the_line_and_a_cancelled_one_never_lands_late(open_database):
    database, order = await open_database(), []
    waiting = [asyncio.create_task(database.run(lambda _, n=n: order.append(n))) for n in range(6)]
    await asyncio.sleep(0)
    for cancelled in (1, 3):
        waiting[cancelled].cancel()
    with urgently():
        await database.run(lambda _: order.append("urgent"))
    await asyncio.wait(waiting)
    assert order == [0, 1, "urgent", 2, 4, 5]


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


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("postgres://u:half@secret@127.0.0.1:9/db", "%40"),
        ("postgres://u:secret@127.0.0.1:9/db?port=x", "DATABASE_URL"),
        ("sqlite:///~nobody-here/x.db", "can't be opened"),
        ("sqlite:///.", "should be like"),
        ("mysql://u:secret@127.0.0.1:9/db", "should be like"),
    ],
)
async def test_a_bad_url_is_explained_without_its_password(open_database, variables, url, words):
    variables["DATABASE_URL"] = url
    with pytest.raises(SettingsError, match=words) as refusal:
        await open_database()
    assert "secret" not in str(refusal.value)
