import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from core.errors import SettingsError
from core.events import NotesChanged, Reply
from core.store.tables import SCHEMA_VERSION, metadata
from core.text.masking.masker import Masker
from core.thread.log import ThreadLogs
from core.values import Person, Usage
from tests.engines.postgres import PASSWORD
from tests.support import ROOT


async def test_the_migrations_make_the_schema_that_the_code_uses(connect, either_database):
    database, *_ = await asyncio.gather(*(connect() for _ in range(3 if either_database else 1)))
    ours = {"include_name": lambda name, *_: not str(name).startswith("procrastinate")}

    def differences(db):
        return compare_metadata(MigrationContext.configure(db.connection, opts=ours), metadata)

    assert await database.run(differences) == []


def test_the_schema_version_is_that_of_the_latest_migration():
    assert ScriptDirectory(ROOT / "core/store/migrations").get_current_head() == SCHEMA_VERSION


async def add_note(database, text):
    thread = await database.run(lambda db: db.threads.get_or_create("slack:C1", "1.0"))
    log = await ThreadLogs(database, Masker()).open(thread)
    note = NotesChanged(by=Person(id="U1", name="alice"), note=text, is_kept=True)
    await log.append(note, Reply(text="żółw 🐢", usage=Usage(input_tokens=5)))
    await database.run(lambda db: db.blobs.add(thread, {"picture": bytes(range(256))}))


@pytest.mark.slow
async def test_one_command_moves_it_to_postgres(connect, postgres_server, variables, shellhand):
    old = await connect()
    await add_note(old, "kept")
    assert "Set DATABASE_URL" in (await shellhand("database", "move")).stderr
    variables["DATABASE_URL"] = postgres_server.new_database()
    assert "Copied 1 thread with 2 events" in (await shellhand("database", "move")).stderr
    assert "has threads already" in (await shellhand("database", "move")).stderr

    new = await connect()
    owner = await new.run(lambda db: db.facts.set_default("sandbox_owner", "other"))
    assert owner == Path("home/sandbox_owner").read_text()

    def rows(db):
        tables = [table for table in metadata.sorted_tables if table.name != "facts"]
        return [db.connection.execute(sa.select(table).order_by(*table.primary_key)).all() for table in tables]

    assert await new.run(rows) == await old.run(rows)
    await add_note(new, "added")
    assert await new.run(lambda db: db.notes.of("slack:C1")) == [("kept", False), ("added", False)]


async def test_several_processes_can_migrate_at_once(either_database, shellhand):
    for program in await asyncio.gather(*(shellhand("database", "upgrade") for _ in range(3))):
        assert (program.status, "is up to date" in program.stderr) == (0, True)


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


async def test_a_newer_or_foreign_database_is_refused_untouched(connect, tmp_path, variables):
    await (await connect()).close()
    with closing(sqlite3.connect(tmp_path / "home/shellhand.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(SettingsError, match="newer shellhand"):
        await connect()

    (tmp_path / "notes.txt").write_text("not a database, " * 100)
    variables["DATABASE_URL"] = f"sqlite:///{tmp_path}/notes.txt"
    with pytest.raises(SettingsError, match="not a database"):
        await connect()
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
async def test_a_bad_url_is_explained_without_its_password(connect, variables, url, words):
    variables["DATABASE_URL"] = url
    with pytest.raises(SettingsError, match=words) as refusal:
        await connect()
    assert "secret" not in str(refusal.value)


@pytest.mark.slow
async def test_a_damaged_event_is_moved_as_it_is(connect, postgres_server, variables, shellhand, tmp_path):
    await add_note(await connect(), "kept")
    with closing(sqlite3.connect(tmp_path / "home/shellhand.db")) as database, database:
        database.execute("""UPDATE events SET data = '{"half' WHERE seq = 1""")
    variables["DATABASE_URL"] = postgres_server.new_database()
    assert "Copied 1 thread with 2 events" in (await shellhand("database", "move")).stderr
    with psycopg.connect(variables["DATABASE_URL"]) as database:
        assert database.execute("SELECT data FROM events WHERE seq = 1").fetchall() == [('{"half',)]
