"""honcho runs the Procfile. As on Heroku, each kind of process begins on a new disk at each start."""

import asyncio
import os
import shutil
import sys
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import aiohttp
import psycopg
import pytest

from tests.deploy.rehearsal import answers_across_a_restart, variables_for, write_settings
from tests.support import ROOT, free_port

pytestmark = pytest.mark.slow

PROGRAMS = Path(sys.executable).parent


@pytest.fixture
def app(tmp_path):
    (tmp_path / "app").mkdir()
    shutil.copy(ROOT / "Procfile", tmp_path / "app")
    return tmp_path / "app"


@asynccontextmanager
async def dyno(app, kind, *options):
    with tempfile.TemporaryDirectory() as home:
        folder = shutil.copytree(app, Path(home, "app"))
        (folder / ".env").rename(Path(home, "config"))  # Such a platform passes variables, and has no .env.
        environment = {"HOME": home, "PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
        command = [PROGRAMS / "honcho", "start", f"--env={home}/config", *options, kind]
        process = await asyncio.create_subprocess_exec(*command, cwd=folder, env=environment)
        try:
            yield process
        finally:
            if process.returncode is None:
                process.terminate()
            await process.wait()


async def test_release_web_and_worker_answer_across_a_restart(app, postgres, variables, team_host, slack, model):
    @asynccontextmanager
    async def running():
        async with dyno(app, "release") as release:
            assert await release.wait() == 0
        with psycopg.connect(database_url) as database:
            assert database.execute("SELECT * FROM alembic_version").fetchall()
        port = free_port()
        async with AsyncExitStack() as dynos:
            await dynos.enter_async_context(dyno(app, "web", f"--port={port}"))
            await dynos.enter_async_context(dyno(app, "worker"))
            yield
            async with aiohttp.request("GET", f"http://127.0.0.1:{port}/healthz") as health:
                assert await health.json() == {"slack": "ok", "database": "ok", "workers": 1}

    database_url = variables["DATABASE_URL"]
    write_settings(app, {**variables_for(slack, model), "DATABASE_URL": database_url}, team_host.toml())
    await answers_across_a_restart(running, slack, model)


@pytest.mark.parametrize("kind", ["release", "web", "worker"])
async def test_each_line_refuses_to_start_with_no_database(app, kind, capfd):
    write_settings(app, {})
    async with dyno(app, kind) as process:
        assert await process.wait() == 2
    assert "this disk is wiped at each restart" in capfd.readouterr().out
