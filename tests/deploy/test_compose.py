"""Compose brings up deploy/compose.yaml with no override. All its addresses are in the engine's own network."""

import asyncio
import os
import shutil
from contextlib import asynccontextmanager
from functools import partial

import aiohttp
import pytest

from sandboxes.providers.docker_image import default_image
from tests.deploy import images
from tests.deploy.rehearsal import answers_across_a_restart, variables_for, write_settings
from tests.engines.docker import DockerEngine
from tests.support import ROOT, until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

FAKES_ADDRESS = "192.0.2.1"
PORT = 3000  # It is not the default, so that the published port must follow .env.


@pytest.fixture
def engine(image, tmp_path):
    with DockerEngine(image, tmp_path / "docker") as engine:
        engine.docker("load", f"--input={images.bot_archive()}")
        engine.docker("load", f"--input={images.postgres_archive()}")
        # Only the engine sees these. The file mounts the usual socket, which must be this engine's.
        engine.enclosure.execute("ln", "-s", engine.host.removeprefix("unix://"), "/var/run/docker.sock")
        engine.enclosure.execute("ip", "link", "set", "lo", "up")
        engine.enclosure.execute("ip", "address", "add", FAKES_ADDRESS, "dev", "lo")
        yield engine


@pytest.fixture
async def fakes_in_reach(engine, slack, model):
    """Socket files carry connections out of the engine's network."""
    for fake in (slack, model):
        path = engine.enclosure.sockets / f"{fake.port}.sock"
        await fake.listen_on_socket_file(path)
        engine.enclosure.start(path.stem, "socat", f"TCP-LISTEN:{fake.port},fork", f"UNIX-CONNECT:{path}")
        fake.origin = f"http://{FAKES_ADDRESS}:{fake.port}"


@pytest.fixture
def health(engine):
    """Returns a function that reads /healthz from the published port."""
    path = engine.enclosure.sockets / "published.sock"
    engine.enclosure.start(path.stem, "socat", f"UNIX-LISTEN:{path},fork,mode=666", f"TCP:127.0.0.1:{PORT}")

    async def read():
        connector = aiohttp.UnixConnector(str(path))
        async with (
            aiohttp.ClientSession(connector=connector) as session,
            session.get("http://localhost/healthz") as got,
        ):
            return await got.json()

    return read


async def test_serve_and_two_workers_answer_across_a_restart(engine, fakes_in_reach, health, slack, model, tmp_path):
    checkout = tmp_path / "checkout"
    shutil.copytree(ROOT / "deploy", checkout / "deploy")
    files = f"--env-file={checkout}/.env", f"--file={checkout}/deploy/compose.yaml"
    compose = partial(asyncio.to_thread, engine.docker, "compose", *files)

    async def is_all_up():
        return await health() == {"slack": "ok", "database": "ok", "workers": 2}

    @asynccontextmanager
    async def running():
        try:
            await compose("up", "--detach", "--no-build", "--pull=never")
            yield
            await until(is_all_up, every=0.2)
        finally:
            print(logs := await compose("logs"))
        assert "[error" not in logs
        await compose("down")

    engine.docker("tag", engine.image, default_image())  # The bot would otherwise build it, which downloads.
    variables = {"POSTGRES_PASSWORD": "p4ssword", "DOCKER_GID": os.getgid(), "PORT": PORT}
    write_settings(checkout, variables_for(slack, model) | variables)
    await answers_across_a_restart(running, slack, model)
    assert len(engine.containers("shellhand/owner")) == 1
