import json
import re

import pytest

from core.errors import SandboxError
from sandboxes.providers.local import bubblewrap
from tests.sandboxes.conftest import IN_A_CONTAINER
from tests.support import ROOT, free_port

pytestmark = IN_A_CONTAINER


async def test_the_container_has_its_limits_and_only_its_volume(open_sandbox, on_docker, docker_engine):
    hands = open_sandbox(f"{on_docker}memory_mb = 300\ncpus = 0.5\nmax_processes = 99")
    assert await hands.output("grep -E 'CapBnd|NoNewPrivs' /proc/self/status | cut -f2") == "00000000200404eb\n1\n"
    [found] = json.loads(docker_engine.docker("inspect", docker_engine.docker("ps", "--quiet").strip()))
    host = found["HostConfig"]
    assert (host["Memory"], host["CpuQuota"] / host["CpuPeriod"], host["PidsLimit"]) == (300 * 2**20, 0.5, 99)
    assert [(mount["Type"], mount["Destination"]) for mount in found["Mounts"]] == [("volume", "/root")]
    await hands.sandbox.reset()
    assert docker_engine.docker("ps", "--all", "--quiet") + docker_engine.docker("volume", "ls", "--quiet") == ""


async def test_a_stop_keeps_all_files_and_new_limits_keep_the_home(open_sandbox, on_docker):
    for limit, kept in (("", "0"), ("", "2"), ("memory_mb = 300", "1")):
        hands = open_sandbox(on_docker + limit)
        assert await hands.output("ls {~,/opt}/file 2>/dev/null | wc -l; touch {~,/opt}/file") == f"{kept}\n"
        assert await hands.sandbox.rest()


async def test_auto_takes_docker_where_local_does_not_work(open_sandbox, on_docker, monkeypatch):
    bubblewrap.check_isolation.cache_clear()
    monkeypatch.setattr(bubblewrap.shutil, "which", lambda _: None)
    hands = open_sandbox(on_docker.replace('"docker"', '"auto"'))
    assert await hands.output("ls /.dockerenv") == "/.dockerenv\n"


async def test_an_image_that_cannot_be_used_says_why(open_sandbox, on_docker, docker_engine):
    with pytest.raises(SandboxError, match=r"could not get the image .*/missing: .* Check `image`"):
        await open_sandbox(f'sandbox = "docker"\nimage = "127.0.0.1:{free_port()}/missing"').run("true")
    for program in ("/usr/bin/python3", "/usr/sbin/sshd"):
        name = program.rpartition("/")[2]
        docker_engine.docker("run", "--network=none", f"--name={name}", docker_engine.image, "rm", program)
        docker_engine.docker("commit", name, f"localhost/no-{name}")
        with pytest.raises(SandboxError, match="The image needs bash, python3, tmux and OpenSSH's sshd"):
            await open_sandbox(f'sandbox = "docker"\nimage = "localhost/no-{name}"', f"console:{name}").run("true")


async def test_with_no_image_named_it_builds_the_one_in_deploy(open_sandbox, on_docker, docker_engine):
    """With no registry here, the tests' image stands in for its base."""
    base = re.search(r"^FROM (\S+)", (ROOT / "deploy/Dockerfile").read_text(), re.M)[1]
    docker_engine.docker("run", "--network=none", "--name=base", docker_engine.image, "rm", "/etc/apt/sources.list")
    docker_engine.docker("commit", "base", base)
    assert "/usr/games" in await open_sandbox('sandbox = "docker"').output("sudo printenv PATH")
    assert "shellhand-sandbox:" in docker_engine.docker("ps")
