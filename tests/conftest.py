import asyncio
import gc
import io
import json
import os
import shlex
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import pytest
import trustme
from hypothesis import settings as hypothesis_settings
from hypothesis.configuration import set_hypothesis_home_dir
from rich.console import Console

from bots.app.logs import configure_logs
from bots.app.serve import serving
from bots.app.wiring import Wiring
from bots.app.worker import work
from bots.console.chat import ConsoleChat
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.store.opening import open_database
from core.store.tables import schedules
from core.text.masking.masker import Masker
from sandboxes.network import resolver
from sandboxes.providers.local.image import image_path
from tests import internals
from tests.browsers import APP, PreviewPage, TerminalPage
from tests.engines.postgres import Postgres
from tests.fakes import api as fake_api
from tests.fakes import github as fake_github
from tests.fakes.discord import FakeDiscord
from tests.fakes.model import FakeModel
from tests.fakes.proxy import CompanyProxy
from tests.fakes.sandbox import FakeSandboxPool
from tests.fakes.slack import FakeSlack
from tests.fakes.team_host import TeamHost
from tests.fork_server import ForkServer
from tests.program import Program
from tests.support import ROOT, free_port, shared_variables, until

# Each test runs in a folder of its own, where Hypothesis would build its tables of characters anew.
set_hypothesis_home_dir(ROOT / ".hypothesis")
hypothesis_settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=50)
hypothesis_settings.register_profile("thorough", hypothesis_settings.get_profile("quick"), max_examples=200)
hypothesis_settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

configure_logs(Masker())

SHARED = shared_variables()
OWN_PREFIXES = ("SLACK_", "DISCORD_", "OPENAI_", "ANTHROPIC_", "SHELLHAND_", "SSH_")


def pytest_collection_finish():
    gc.freeze()  # Each full collection would go through all that the libraries have loaded.


@pytest.fixture(autouse=True)
def variables(tmp_path, monkeypatch):
    """Returns the test's own environment variables. It has none of the user's settings or folders."""
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(OWN_PREFIXES):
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
def tuned():
    """Maps the dotted name of each constant that the test has changed to its value."""
    return {}


@pytest.fixture
def tune(monkeypatch, tuned):
    """Changes constants that tests/internals.py lists, in this process and in those that are launched later."""

    def change(**values):
        for name, value in values.items():
            monkeypatch.setattr(internals.CONSTANTS[name], value)
            tuned[internals.CONSTANTS[name]] = value

    return change


@pytest.fixture(autouse=True)
def no_running_models(tune):
    """No test may knock at the ports where this machine might have Ollama or LM Studio."""
    tune(model_server_ports={})


@pytest.fixture
async def fake_sandbox(monkeypatch, stack):
    """Gives the bots that `serve` and `converse` start their sandboxes in memory."""
    pool = FakeSandboxPool()
    monkeypatch.setattr(internals.SANDBOX_POOL, lambda *_: pool)
    stack.push_async_callback(pool.shut_down)
    yield pool
    assert not pool.unknown, "Script this with `fake_sandbox.script`, or use a real sandbox."


@pytest.fixture
async def team_host(image, tmp_path, stack):
    return await stack.enter_async_context(TeamHost(image, tmp_path))


@pytest.fixture(params=["local", "ssh"])
async def either_sandbox(request, image, tmp_path, stack):
    """Returns the lines for `[defaults]` that choose a real sandbox."""
    if request.param == "local":
        return 'sandbox = "local"\n'
    return (await stack.enter_async_context(TeamHost(image, tmp_path))).toml()


@pytest.fixture(scope="session")
def postgres_server():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_server, variables):
    if not postgres_server.is_running:  # An earlier test failed in the middle of an outage.
        postgres_server.start()
    variables["DATABASE_URL"] = postgres_server.new_database()
    return postgres_server


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def either_database(request):
    return request.param == "postgres" and request.getfixturevalue("postgres")


@pytest.fixture
async def model(variables, stack, monkeypatch):
    # Each new client would parse a whole file of certificates, whereas it reads a folder only when it needs one.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", "/etc/ssl/certs")
    model = await stack.enter_async_context(FakeModel())
    variables |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "test-model-key", "SHELLHAND_MODEL_API": "responses"}
    yield model
    assert not model.refusals


@pytest.fixture
def claude(model, variables):
    """Sets the environment as someone would who has only Anthropic's key, and returns that API's side of the fake."""
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY", "SHELLHAND_MODEL_API"):
        del variables[name]
    variables |= {"ANTHROPIC_BASE_URL": model.origin, "ANTHROPIC_API_KEY": model.anthropic.key}
    return model.anthropic


@pytest.fixture
async def slack(variables, stack):
    slack = await stack.enter_async_context(FakeSlack())
    variables |= slack.variables
    return slack


@pytest.fixture
async def discord(variables, stack, tune):
    tune(discord_guild_wait_seconds=0.2)
    discord = await stack.enter_async_context(FakeDiscord())
    variables |= discord.variables
    return discord


@pytest.fixture
def team_ca(tmp_path, monkeypatch, model):
    """Returns a CA that the bot trusts. It comes after `model`, which unsets the same variable."""
    ca = trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "team-ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "team-ca.pem"))
    return ca


@pytest.fixture
def own_dns(monkeypatch):
    """The sandboxes' proxies find each name that ends in .internal on loopback, and no other name."""
    look_up = resolver.addresses_of

    def addresses_of(host, port):
        is_ours = host.endswith(".internal") or host in ("localhost", "127.0.0.1")
        return look_up("127.0.0.1", port) if is_ours else []

    monkeypatch.setattr(resolver, "addresses_of", addresses_of)


@pytest.fixture
async def api(variables, stack, team_ca, own_dns):
    variables["API_TOKEN"] = fake_api.TOKEN
    return await stack.enter_async_context(fake_api.FakeApi(team_ca, "api.internal"))


@pytest.fixture
async def github(variables, stack, tmp_path, monkeypatch, model, own_dns):
    """It has its real names, which only a company's proxy on loopback knows."""
    variables["GITHUB_TOKEN"] = fake_github.TOKEN
    github = await stack.enter_async_context(fake_github.FakeGitHub(tmp_path))
    proxy = await stack.enter_async_context(CompanyProxy(tmp_path))
    for name in ("github.com", "api.github.com", "git.example.com"):
        proxy.publish(name, github)
    for name, value in {**proxy.variables, "NO_PROXY": "127.0.0.1,localhost"}.items():
        monkeypatch.setenv(name, value)
    return github


@pytest.fixture
async def browser(stack):
    from playwright.async_api import async_playwright  # Only slow tests need it.

    chromium = shutil.which("chromium")
    assert chromium, "chromium is missing. scripts/test --all installs it."
    playwright = await stack.enter_async_context(async_playwright())
    # No other name resolves, so that the browser itself calls nobody.
    names = "MAP *localhost 127.0.0.1, MAP *.example.com 127.0.0.1, MAP *.example.net 127.0.0.1"
    options = [f"--host-resolver-rules={names}, MAP * ~NOTFOUND, EXCLUDE 127.0.0.*", "--disable-background-networking"]
    browser = await playwright.chromium.launch(executable_path=chromium, args=options)
    stack.push_async_callback(browser.close)
    return browser


@pytest.fixture
def port(variables):
    variables["PORT"] = str(free_port())
    return int(variables["PORT"])


@pytest.fixture
def watch(port, stack):
    """Opens a link to the terminal."""
    return lambda link, **options: stack.enter_async_context(TerminalPage(link, **options))


@pytest.fixture
def preview(port, stack):
    """Starts an app in the channel's sandbox, and returns a browser that has opened its preview."""

    async def start(chat, host="127.0.0.1"):
        app_port = free_port()
        command = f"python3 -c {shlex.quote(APP)} {host} {app_port} >/dev/null 2>&1 &"
        assert await chat.outcome(await chat.say(f"!run ```\n{command}\n```")) == "white_check_mark"
        page = await stack.enter_async_context(PreviewPage(await chat.link(f"!preview {app_port}")))
        page.app_port = app_port
        assert (await page.open()).status == 204
        await page.once_it_answers()
        return page

    return start


async def _migrate(variables):
    settings = Settings.parse({**variables, "OPENAI_API_KEY": "unused"})
    wiring = Wiring(settings, Channels.parse(""))
    console = Console(file=io.StringIO())
    async with wiring.desk(ConsoleChat(console, console, wiring.shared_files)):
        pass


@pytest.fixture(scope="session")
def migrated_database(tmp_path_factory):
    home = tmp_path_factory.mktemp("migrated")
    with ThreadPoolExecutor() as thread:  # This thread may have a test's event loop.
        thread.submit(asyncio.run, _migrate({**SHARED, "SHELLHAND_HOME": str(home)})).result()
    return home / "shellhand.db"


@pytest.fixture
def wire(image, variables, migrated_database):
    """Returns the wiring for these lines under `[defaults]`. A new home gets a database that is migrated already."""

    def build(defaults):
        database = Path(variables["SHELLHAND_HOME"], migrated_database.name)
        if "DATABASE_URL" not in variables and not database.exists():
            database.parent.mkdir(mode=0o700, exist_ok=True)
            shutil.copy(migrated_database, database)
        return Wiring(Settings.parse(variables), Channels.parse(f"[defaults]\n{defaults}"))

    return build


@pytest.fixture
def serve(wire, model, stack):
    """Starts the bot in this process, with these lines under `[defaults]`. `aclose` ends it."""

    async def start(defaults=""):
        wiring = wire(defaults)
        bot = await stack.enter_async_context(AsyncExitStack())
        if wiring.has_workers:
            worker = asyncio.create_task(work(wiring))
            bot.push_async_callback(asyncio.wait, [worker])
            bot.callback(worker.cancel)
        await bot.enter_async_context(serving(wiring))
        return bot

    return start


@pytest.fixture
def make_due(variables):
    """Moves the stored schedules' next run into the past."""

    async def move(seconds_ago=1):
        async with open_database(Settings.parse(variables)) as database:
            await until(lambda: database.run(lambda db: db.schedules.all()))
            due = schedules.update().values(next_at=int(time.time()) - seconds_ago)
            await database.run(lambda db: db.connection.execute(due))

    return move


@pytest.fixture
def logged_uses(shellhand):
    """Returns what `shellhand log` has of credentials."""

    async def read():
        entries = map(json.loads, (await shellhand("log", "--json")).stdout.splitlines())
        return [entry for entry in entries if entry["kind"] == "credential"]

    return read


@pytest.fixture(scope="session")
def fork_server():
    with ForkServer() as server:
        yield server


@pytest.fixture
def spawn(fork_server, variables, tuned):
    """Starts `shellhand` on three file descriptors. It is forked, unless `installed` names a file to execute."""

    async def start(arguments, streams, installed=None):
        environment = os.environ | variables
        if not installed:
            return await fork_server.start(arguments, environment, streams, tuned)
        stdin, stdout, stderr = streams
        return await asyncio.create_subprocess_exec(
            installed, *arguments, env=environment, stdin=stdin, stdout=stdout, stderr=stderr
        )

    return start


@pytest.fixture
def launch(spawn, stack):
    async def start(*arguments, stdin=b"", installed=None):
        program = await Program.start(partial(spawn, arguments, installed=installed), stdin)
        stack.push_async_callback(program.kill)
        return program

    return start


@pytest.fixture
def shellhand(launch):
    async def run(*arguments, **options):
        return await (await launch(*arguments, **options)).ended()

    return run
