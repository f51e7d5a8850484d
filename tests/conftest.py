import asyncio
import os
import shutil
import subprocess
import sys
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from bots.app.logs import configure_logs
from bots.app.serve import serving
from bots.app.wiring import Wiring
from bots.app.worker import work
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.text.masking.masker import Masker
from sandboxes.providers.local.image import image_path
from tests.engines.postgres import Postgres
from tests.fakes.discord import FakeDiscord
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.fakes.team_host import TeamHost
from tests.support import shared_variables, until

hypothesis_settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
hypothesis_settings.load_profile("seeded")

configure_logs(Masker())

SHELLHAND = Path(sys.executable).with_name("shellhand")
SHARED = shared_variables()


@pytest.fixture(autouse=True)
def variables(tmp_path, monkeypatch):
    """A test's own settings and folders, with none of the user's."""
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("SLACK_", "DISCORD_", "OPENAI_", "SHELLHAND_", "SSH_")):
            monkeypatch.delenv(name)
    for name in ("PORT", "DATABASE_URL", "KUBECONFIG", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    yield {**SHARED, "SHELLHAND_HOME": str(tmp_path / "home"), "DOCKER_HOST": f"unix://{tmp_path}/none"}
    for sandbox in tmp_path.glob("home/sandboxes/*"):
        shutil.rmtree(sandbox / "egress", ignore_errors=True)  # The sandbox then ends itself.


@pytest.fixture(scope="session")
def image():
    path = image_path(Settings.parse(SHARED))
    assert path.exists(), "The sandbox image is missing. scripts/test builds it."
    return path


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
async def team_host(image, tmp_path, stack):
    return await stack.enter_async_context(TeamHost(image, tmp_path))


@pytest.fixture(params=["local", "ssh"])
async def either_sandbox(request, image, tmp_path, stack):
    """Lines for `[defaults]`."""
    if request.param == "local":
        return 'sandbox = "local"\n'
    return (await stack.enter_async_context(TeamHost(image, tmp_path))).toml()


@pytest.fixture(scope="session")
def postgres_server():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_server, variables):
    variables["DATABASE_URL"] = postgres_server.new_database()
    return postgres_server


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def either_database(request):
    return request.param == "postgres" and request.getfixturevalue("postgres")


@pytest.fixture
async def model(variables, stack):
    model = await stack.enter_async_context(FakeModel())
    variables |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "test-model-key", "SHELLHAND_MODEL_API": "responses"}
    yield model
    assert not model.refusals


@pytest.fixture
async def slack(variables, stack):
    slack = await stack.enter_async_context(FakeSlack())
    variables |= slack.variables
    return slack


@pytest.fixture
async def discord(variables, stack, monkeypatch):
    monkeypatch.setattr("bots.discord.api._GUILD_WAIT_SECONDS", 0.2)
    discord = await stack.enter_async_context(FakeDiscord())
    variables |= discord.variables
    return discord


@pytest.fixture
def serve(image, variables, model, stack):
    """Starts the bot in this process, with these lines under `[defaults]`. `aclose` ends it."""

    async def start(defaults=""):
        wiring = Wiring(Settings.parse(variables), Channels.parse(f"[defaults]\n{defaults}"))
        bot = await stack.enter_async_context(AsyncExitStack())
        if wiring.has_workers:
            worker = asyncio.create_task(work(wiring))
            bot.push_async_callback(asyncio.wait, [worker])
            bot.callback(worker.cancel)
        await bot.enter_async_context(serving(wiring))
        return bot

    return start


class Program:
    """The installed `shellhand` command, running."""

    def __init__(self, process):
        self.process, self.stdout, self.stderr = process, "", ""
        self._readers = asyncio.gather(self._read("stdout"), self._read("stderr"))

    async def _read(self, name):
        while line := await getattr(self.process, name).readline():
            setattr(self, name, getattr(self, name) + line.decode())

    async def ended(self, may_have_failed=False):
        await self._readers
        self.status = await self.process.wait()
        self.stderr = "" if may_have_failed else self.stderr
        assert "Traceback" not in self.stderr
        return self

    async def ready(self):
        await until(lambda: "ready" in self.stderr or self.process.returncode is not None)
        assert self.process.returncode is None, self.stderr
        return self

    async def kill(self):
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.ended()


@pytest.fixture
def launch(variables, stack):
    async def start(*arguments, stdin=b"", installed=None):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [installed or SHELLHAND, *arguments]
        process = await asyncio.create_subprocess_exec(*command, env=os.environ | variables, **pipes)
        process.stdin.write(stdin)
        process.stdin.close()
        program = Program(process)
        stack.push_async_callback(program.kill)
        return program

    return start


@pytest.fixture
def shellhand(launch):
    async def run(*arguments, **options):
        return await (await launch(*arguments, **options)).ended()

    return run
