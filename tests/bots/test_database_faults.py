"""A fault of the database is one line in the log and a 503, and loses nothing."""

import asyncio
import shutil
import sqlite3
import time
from contextlib import closing

import aiohttp
import psycopg
import pytest
from structlog.testing import capture_logs

from bots.app import serve as serve_module
from bots.app.serve import serving
from core.errors import DamagedStoreError
from core.store.database import Database, urgently
from core.store.sqlite_file import check_for_damage
from tests.fakes.model import done, run
from tests.support import Sleep, free_port, until

YES, STOPPED = "white_check_mark", "black_square_for_stop"
pytestmark = pytest.mark.usefixtures("image")


@pytest.fixture
def health(variables):
    variables["PORT"] = port = str(free_port())

    async def get():
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}/healthz") as response:
            return response.status, await response.json()

    return get


async def until_status(health, status):
    async def has_it():
        return (await health())[0] == status

    await until(has_it, every=0.05)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "home/shellhand.db"


def query(file, statement):
    with closing(sqlite3.connect(file)) as database:
        return database.execute(statement).fetchall()


def answers_in(file):
    return [text for [text] in query(file, "SELECT data ->> 'text' FROM events WHERE type = 'answered'")]


def errors(log):
    return [entry.get("cause") for entry in log if entry["log_level"] == "error"]


async def test_the_health_check_writes_nothing(serve, slack, health, file):
    await serve()
    await slack.reply(await slack.say("!help"), "!stop")
    await until(lambda: query(file, "SELECT last_seq - min(driven_seq, delivered_seq) FROM threads") == [(0,)])
    with closing(sqlite3.connect(file)) as reader:
        before = reader.execute("PRAGMA data_version").fetchall()
        assert await health() == (200, {"slack": "ok", "database": "ok"})
        assert reader.execute("PRAGMA data_version").fetchall() == before


async def test_the_health_check_does_not_wait_in_line(serve, slack, health, monkeypatch):
    databases = []
    run_as_usual = Database.run
    monkeypatch.setattr(Database, "run", lambda self, work: databases.append(self) or run_as_usual(self, work))
    await serve()

    def start_work():
        return [asyncio.create_task(databases[0].run(lambda _db: time.sleep(0.01))) for _ in range(1000)]

    steps = start_work()
    with urgently():
        messages = start_work()
    status, _ = await health()
    is_still_busy = not steps[-1].done() and not messages[-1].done()
    for work in steps + messages:
        work.cancel()
    assert (status, is_still_busy) == (200, True)


async def test_a_background_job_that_fails_is_seen_and_started_again(serve, slack, health, variables, monkeypatch):
    tries = []

    async def prune(*_):
        tries.append(True)
        raise LookupError

    monkeypatch.setattr(serve_module, "prune", prune)
    monkeypatch.setattr("core.dispatch.background._PAUSE_SECONDS", 0.01)
    variables["SHELLHAND_RETENTION_DAYS"] = "30"
    with capture_logs() as log:
        await serve()
        await until(lambda: len(tries) > 2)
    assert (await health(), len(errors(log))) == ((503, {"slack": "ok", "database": "ok", "retention": "failing"}), 1)


@pytest.mark.parametrize("table", ["events", pytest.param("threads", marks=pytest.mark.slow)])
async def test_a_damaged_file_is_named_in_one_line(serve, launch, shellhand, slack, model, health, file, table):
    bot = await serve()
    await slack.outcome(await slack.say("!run true"))
    await bot.aclose()
    [(page,)] = query(file, f"SELECT rootpage FROM sqlite_schema WHERE name = '{table}'")
    with file.open("r+b") as pages:
        pages.seek((page - 1) * 4096)
        pages.write(bytes(4096))

    words = f"{file} is damaged. Restore it from a backup"
    bot = await (await launch("serve")).ready()
    await until(lambda: words in bot.stderr)
    assert await health() == (503, {"slack": "ok", "database": "failing"})
    await bot.kill()
    log = await shellhand("log")
    assert (bot.stderr.count(words), log.status, log.stderr.count("\n"), words in log.stderr) == (1, 1, 1, True)


@pytest.mark.slow
async def test_the_doctor_finds_damage_that_nothing_has_read_yet(shellhand, model, file):
    await shellhand("database", "upgrade")
    [(page,)] = query(file, "SELECT rootpage FROM sqlite_schema WHERE name = 'posts'")
    with file.open("r+b") as pages:
        pages.seek((page - 1) * 4096)
        pages.write(bytes(4096))
    model.script(done("ok"))
    assert f"✗ Database: The database {file} is damaged" in (await shellhand("doctor")).stdout


def test_a_file_that_was_emptied_counts_as_damaged(tmp_path):
    (tmp_path / "emptied.db").touch()
    with pytest.raises(DamagedStoreError):
        check_for_damage(tmp_path / "emptied.db")


@pytest.mark.parametrize("pattern", ["home/shellhand.db", "home/*-wal", "home"])
async def test_a_deleted_file_is_written_anew(serve, slack, model, health, file, tmp_path, pattern):
    bot = await serve()
    model.script(done("before"), done("after"))
    await slack.outcome(await slack.ask("one"))
    with capture_logs() as log:
        [path] = tmp_path.glob(pattern)
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        await until_status(health, 503)
        [cause] = await until(lambda: errors(log))
    assert await slack.outcome(await slack.ask("two")) == YES
    await bot.aclose()
    assert ("was deleted" in cause, answers_in(file), file.stat().st_mode & 0o077) == (True, ["before", "after"], 0)


async def test_a_file_that_is_deleted_just_before_the_end_is_written_anew(wire, slack, model, file):
    async with serving(wire("")):
        model.script(done("kept"))
        await slack.outcome(await slack.ask("one"))
        file.unlink()
    assert answers_in(file) == ["kept"]


async def test_a_replaced_file_is_left_alone_and_the_bot_goes_on_beside_it(
    serve, slack, model, health, file, migrated_database
):
    bot = await serve()
    model.script(done("before"), done("after"))
    await slack.outcome(await slack.ask("one"))
    shutil.move(shutil.copy(migrated_database, "backup"), file)
    await until_status(health, 503)
    assert await slack.outcome(await slack.ask("two")) == YES
    await bot.aclose()
    [rescued] = file.parent.glob("shellhand.db.rescued-*")
    assert (answers_in(file), answers_in(rescued)) == ([], ["before", "after"])


@pytest.mark.slow
async def test_a_file_that_another_program_has_locked_holds_up_messages_and_says_so(serve, slack, model, health, file):
    await serve()
    model.script(done("late"))
    with capture_logs() as log, closing(sqlite3.connect(file)) as other:
        other.execute("BEGIN IMMEDIATE")
        await slack.send((question := slack.write(f"{slack.mention} go")).event())
        assert (await health())[0] == 503
        [cause] = await until(lambda: errors(log))
    assert ("lock" in cause, await slack.outcome(question)) == (True, YES)
    await until_status(health, 200)


@pytest.mark.slow
class TestPostgres:
    @pytest.fixture
    def admin(self, postgres, variables):
        """The bot gets a role of its own, since no limit holds for a superuser. It is named as its database is."""
        with psycopg.connect(variables["DATABASE_URL"], autocommit=True) as admin:
            self.name = admin.info.dbname
            admin.execute(f"CREATE ROLE {self.name} LOGIN; ALTER DATABASE {self.name} OWNER TO {self.name}")
            variables["DATABASE_URL"] = variables["DATABASE_URL"].replace("//shellhand:", f"//{self.name}:")
            yield admin

    def cut(self, admin, where="true"):
        admin.execute(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{self.name}' AND {where}"
        )

    async def start(self, launch, variables):
        serve = await (await launch("serve")).ready()
        variables["PGAPPNAME"] = "worker"
        return serve, await (await launch("worker")).ready()

    async def test_a_worker_that_cannot_listen_still_stops_its_task(self, admin, launch, slack, model, variables):
        _, worker = await self.start(launch, variables)
        model.script(run(sleep := Sleep()))
        question = await slack.ask("wait")
        await sleep.started()
        admin.execute(f"ALTER ROLE {self.name} CONNECTION LIMIT 0")
        self.cut(admin, "application_name = 'worker' AND (query = 'SELECT 1' OR query LIKE 'LISTEN%')")
        await until(lambda: "too many connections" in worker.stderr)
        await slack.say("!stop", thread=question)
        assert (await slack.outcome(question), sleep.count) == (STOPPED, 0)
        assert worker.stderr.count("too many connections") == 1

    async def test_a_serve_that_cannot_listen_is_not_healthy(self, admin, launch, slack, model, health):
        await (await launch("serve")).ready()
        await slack.reply(await slack.say("!help"), "!stop")
        listener = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2"
        await until(lambda: admin.execute(listener).fetchall())
        admin.execute(f"ALTER ROLE {self.name} CONNECTION LIMIT 0")
        self.cut(admin, f"pid IN ({listener})")
        await until_status(health, 503)
        admin.execute(f"ALTER ROLE {self.name} CONNECTION LIMIT -1")
        await until_status(health, 200)

    @pytest.mark.parametrize("limit", [0, 1, 3])
    async def test_too_few_connections_at_the_start_are_one_line(self, admin, launch, model, limit):
        admin.execute(f"ALTER ROLE {self.name} CONNECTION LIMIT {limit}")
        worker = await launch("worker")
        await until(lambda: "up to six connections" in worker.stderr)
        *_, line = (await worker.ended()).stderr.splitlines()
        assert (worker.status, "too many connections" in line, "up to six" in line) == (1, True, True)

    async def test_a_server_that_was_read_only_for_a_while(self, admin, launch, slack, model, variables, health):
        programs = await self.start(launch, variables)
        admin.execute(f"ALTER ROLE {self.name} SET default_transaction_read_only = on")
        self.cut(admin)
        model.script(done("late"))
        await slack.send((question := slack.write(f"{slack.mention} go")).event())
        await until(lambda: all("read-only" in program.stderr for program in programs))
        assert (await health())[0] == 503
        admin.execute(f"ALTER ROLE {self.name} RESET default_transaction_read_only")
        assert await slack.outcome(question) == YES
        await until_status(health, 200)

    async def test_an_outage_is_not_logged_at_each_try(self, postgres, launch, slack, model, variables):
        programs = await self.start(launch, variables)
        await asyncio.to_thread(postgres.crash)
        await until(lambda: all("Connection refused" in program.stderr for program in programs))
        await asyncio.to_thread(postgres.start)
        await until(lambda: all("database works again" in program.stderr for program in programs))
        assert not any("psycopg" in program.stderr for program in programs)

    def use_encoding(self, variables, encoding):
        with psycopg.connect(variables["DATABASE_URL"], autocommit=True) as admin:
            name = f"{admin.info.dbname}_{encoding.lower()}"
            admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}'")
            variables["DATABASE_URL"] = variables["DATABASE_URL"].replace(f"/{admin.info.dbname}?", f"/{name}?")

    async def test_a_database_with_no_encoding_works(self, postgres, serve, slack, model, variables):
        self.use_encoding(variables, "SQL_ASCII")
        await serve()
        await slack.reply(await slack.say("!remember żółw 🐢"), "żółw 🐢")
        model.script(done("ślimak 🐌"))
        await slack.reply(await slack.ask("go"), "ślimak 🐌")
        await slack.reply(await slack.say("!status"), "żółw 🐢")

    async def test_an_encoding_that_lacks_characters_is_refused(self, postgres, launch, model, variables):
        self.use_encoding(variables, "LATIN1")
        worker = await launch("worker")
        await until(lambda: "ENCODING 'UTF8'" in worker.stderr)
        assert (await worker.ended()).status == 2

    async def test_a_strangers_notification_is_passed_over(self, postgres, serve, slack, model, variables):
        await serve()
        await slack.reply(await slack.say("!help"), "!stop")
        with psycopg.connect(variables["DATABASE_URL"], autocommit=True) as other:
            other.execute("NOTIFY shellhand, 'hello'")
        model.script(done("answered"))
        await slack.reply(await slack.ask("go"), "answered")
