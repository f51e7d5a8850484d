"""Engines that are missing, closed, silent or newer than the one that the tests can start."""

import asyncio
import os
import socket

import pytest
from aiohttp import web

from core.errors import SandboxError
from core.settings.channels import Channels
from core.settings.environment import Settings
from sandboxes.providers.base import ProviderContext
from sandboxes.providers.docker import DockerProvider
from tests.fakes.server import LoopbackServer
from tests.program import SHELLHAND


class Engine(LoopbackServer):
    """Answers as moby's `getDiskUsage` does: since 1.52, the lists are there only if `verbose` is asked for."""

    def __init__(self, version, usage):
        self._version, self._usage = version, usage

    def routes(self):
        return [web.get("/version", self._greet), web.get("/{version}/system/df", self._measure)]

    async def _greet(self, _):
        return web.json_response(self._version)

    async def _measure(self, request):
        is_brief = "VolumeUsage" in self._usage and "verbose" not in request.query
        return web.json_response({"ContainerUsage": {}, "VolumeUsage": {}} if is_brief else self._usage)


@pytest.fixture
def make_provider(variables, monkeypatch, tmp_path):
    monkeypatch.setattr("aiodocker.docker._sock_search_paths", [])
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT"):
        monkeypatch.delenv(name, raising=False)

    def make(host=None):
        settings = Settings.parse(variables).model_copy(update={"docker_host": host})
        return DockerProvider(ProviderContext("console:test", Channels.parse(""), settings, print), "")

    return make


@pytest.fixture
def listen(stack):
    """Makes a socket that takes connections and never answers."""

    def listen_at(path):
        path.parent.mkdir(exist_ok=True)
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(os.path.relpath(path))
        listener.listen()
        return f"unix://{os.path.relpath(path)}"

    return listen_at


async def test_with_no_docker_the_fix_is_named(make_provider):
    with pytest.raises(SandboxError, match=r"Docker can't be reached \(there is no Docker socket.*Install and start"):
        await make_provider().is_running()


@pytest.mark.parametrize(("name", "path"), [("Rootless Docker", "docker.sock"), ("Podman", "podman/podman.sock")])
async def test_an_engine_of_the_users_own_is_pointed_out(make_provider, listen, tmp_path, name, path):
    listen(tmp_path / path)
    with pytest.raises(SandboxError, match=f"{name} is here: .* DOCKER_HOST=unix://{tmp_path / path}"):
        await make_provider().is_running()


async def test_a_context_that_is_gone_is_named(make_provider, monkeypatch):
    monkeypatch.setenv("DOCKER_CONTEXT", "desktop-linux")
    with pytest.raises(SandboxError, match=r"Docker can't be reached .*`docker context ls`"):
        await make_provider().is_running()


async def test_a_silent_engine_is_given_up_on(make_provider, listen, tmp_path, monkeypatch):
    monkeypatch.setattr("sandboxes.providers.docker_api._GREETING_SECONDS", 0.05)
    with pytest.raises(SandboxError, match="gave no answer"):
        await make_provider(listen(tmp_path / "silent")).is_running()


async def test_another_server_is_not_taken_for_docker(make_provider):
    async with Engine({"gitVersion": "v1.34.0"}, {}) as engine:
        with pytest.raises(SandboxError, match="is not Docker"):
            await make_provider(engine.origin).is_running()


@pytest.mark.slow
async def test_a_socket_that_the_user_may_not_open_says_which_group(variables, listen, tmp_path):
    variables["DOCKER_HOST"] = listen(tmp_path / "closed")
    (tmp_path / "closed").chmod(0)
    (tmp_path / "shellhand.toml").write_text('[defaults]\nsandbox = "docker"')
    as_a_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []
    process = await asyncio.create_subprocess_exec(
        *as_a_user, SHELLHAND, "sandboxes", "list", env=os.environ | variables, stderr=asyncio.subprocess.PIPE
    )
    assert b"usermod -aG docker" in (await process.communicate())[1]


@pytest.mark.parametrize(
    ("sandbox", "line"), [("docker", "Docker can't be reached"), ("kubernetes", "there is no file ~/.kube/config")]
)
@pytest.mark.slow
async def test_each_way_in_says_that_the_engine_is_missing(launch, shellhand, slack, model, tmp_path, sandbox, line):
    (tmp_path / "shellhand.toml").write_text(f'[defaults]\nsandbox = "{sandbox}"\nimage = "any"')
    assert line in (await shellhand("sandboxes", "list")).stderr
    bot = await (await launch("serve")).ready()
    assert line in bot.stderr
    await slack.reply(await slack.say("!run true"), line)
    assert line in (await shellhand("doctor")).stdout


@pytest.mark.parametrize(
    ("shape", "size"), [("old", 42), ("new", 42), ("pruned", 2), ("unmeasured", None), ("unheard of", None)]
)
async def test_the_size_is_read_from_each_version_of_the_api(make_provider, shape, size):
    name = make_provider()._container_name
    containers = [{"Names": [f"/{name}"], "SizeRw": 40}, {"Names": ["/other"], "SizeRw": 1000}]
    volumes = [{"Name": name, "UsageData": {"Size": 2}}]
    usage = {
        "old": {"Containers": containers, "Volumes": volumes},
        "new": {"ContainerUsage": {"Items": containers}, "VolumeUsage": {"Items": volumes}},
        "pruned": {"ContainerUsage": {}, "VolumeUsage": {"Items": volumes}},
        "unmeasured": {"Containers": containers, "Volumes": [{"Name": name, "UsageData": {"Size": -1}}]},
        "unheard of": {"Usage": []},
    }
    async with Engine({"ApiVersion": "1.53"}, usage[shape]) as engine:
        assert await make_provider(engine.origin).disk_use() == size
