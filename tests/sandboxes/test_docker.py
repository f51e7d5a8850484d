import json
import re

import pytest

from core.errors import SandboxError
from sandboxes.providers.docker import DockerProvider
from sandboxes.providers.local import bubblewrap
from tests.sandboxes.marks import IN_DOCKER
from tests.support import ROOT, free_port

pytestmark = IN_DOCKER


@pytest.fixture
def our_container(docker_engine, owner_label):
    """Returns a function that describes this test's only container."""

    def inspect():
        [found] = json.loads(docker_engine.docker("inspect", *docker_engine.containers(owner_label())))
        return found

    return inspect


async def test_the_container_has_its_limits_and_only_its_volume(
    open_sandbox, on_docker, docker_engine, our_container, owner_label
):
    hands = open_sandbox(f"{on_docker}memory_mb = 300\ncpus = 0.5\nmax_processes = 99")
    assert await hands.output("grep -E 'CapBnd|NoNewPrivs' /proc/self/status | cut -f2") == "00000000200404eb\n1\n"
    found = our_container()
    host = found["HostConfig"]
    assert (host["Memory"], host["CpuQuota"] / host["CpuPeriod"], host["PidsLimit"]) == (300 * 2**20, 0.5, 99)
    assert [(mount["Type"], mount["Destination"]) for mount in found["Mounts"]] == [("volume", "/root")]
    await hands.sandbox.reset()
    assert docker_engine.containers(owner_label()) == []
    assert found["Mounts"][0]["Name"] not in docker_engine.docker("volume", "ls", "--quiet")


async def test_a_stop_or_a_change_of_a_limit_keeps_every_file(open_sandbox, on_docker, docker_engine, our_container):
    for limit, kept in (("", 0), ("", 2), ("memory_mb = 300", 2), ("idle_seconds = 99\ncpus = 0.5", 2)):
        hands = open_sandbox(on_docker + limit)
        result = await hands.run("ls {~,/opt}/file 2>/dev/null | wc -l; touch {~,/opt}/file")
        assert (result.output, result.status.partition("; `ls")[0]) == (f"{kept}\n", "exit 0")
        assert await hands.sandbox.stop_if_idle()
    found = our_container()
    assert (found["HostConfig"]["CpuQuota"], '"idle_seconds":99' in found["Args"][-1]) == (50_000, True)
    await hands.sandbox.reset()
    assert "-files" not in docker_engine.docker("images")
    assert await hands.output("ls /opt") == ""


async def test_a_new_image_waits_for_a_reset(open_sandbox, on_docker, docker_engine):
    docker_engine.derive_image("localhost/newer", "touch", "/newer")
    hands = open_sandbox(on_docker)
    await hands.output("touch /opt/file")
    assert await hands.sandbox.stop_if_idle()
    hands = open_sandbox('sandbox = "docker"\nimage = "localhost/newer"\nmemory_mb = 300')
    result = await hands.run("ls /opt/file /newer 2>/dev/null")
    assert (result.output, "until !reset" in result.status) == ("/opt/file\n", True)
    await hands.sandbox.reset()
    assert (await hands.run("ls /opt/file /newer 2>/dev/null")).output == "/newer\n"


async def test_a_container_that_was_pruned_is_set_up_again_and_says_so(
    open_sandbox, on_docker, docker_engine, tmp_path
):
    (tmp_path / "setup.sh").write_text("touch /opt/prepared")
    hands = open_sandbox(f'{on_docker}setup = "setup.sh"')
    await hands.sandbox.connect()
    assert await hands.sandbox.stop_if_idle()
    docker_engine.docker("container", "prune", "--force")
    await hands.sandbox.connect()
    result = await hands.run("ls /opt")
    assert (result.output, "this is a new container" in result.status) == ("prepared\n", True)


async def test_a_pruned_container_does_not_go_back_to_an_old_snapshot(open_sandbox, on_docker, docker_engine):
    for limit in ("", "memory_mb = 300"):
        hands = open_sandbox(on_docker + limit)
        await hands.output("touch /opt/old")
        assert await hands.sandbox.stop_if_idle()
    docker_engine.docker("container", "prune", "--force")
    result = await hands.run("ls /opt")
    assert (result.output, "this is a new container" in result.status) == ("", True)
    await hands.sandbox.reset()
    assert "-files" not in docker_engine.docker("images")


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
        docker_engine.derive_image(f"localhost/no-{name}", "rm", program)
        with pytest.raises(SandboxError, match="The image needs bash, python3, tmux and OpenSSH's sshd"):
            await open_sandbox(f'sandbox = "docker"\nimage = "localhost/no-{name}"', f"console:{name}").run("true")


async def test_with_no_image_named_it_builds_the_one_in_deploy(open_sandbox, on_docker, docker_engine, our_container):
    """With no registry here, the tests' image stands in for its base."""
    base = re.search(r"^FROM (\S+)", (ROOT / "deploy/Dockerfile").read_text(), re.M)[1]
    docker_engine.derive_image(base, "rm", "/etc/apt/sources.list")
    assert "/usr/games" in await open_sandbox('sandbox = "docker"').output("sudo printenv PATH")
    assert our_container()["Config"]["Image"].startswith("shellhand-sandbox:")


async def test_an_engine_that_drops_the_cpu_limit_is_named_once(open_sandbox, on_docker, our_container, monkeypatch):
    """A rootless engine with no cgroup of its own stores no quota."""

    def config_without_quota(*arguments, config=DockerProvider._config, **options):
        made = config(*arguments, **options)
        made["HostConfig"]["CpuQuota"] = 0
        return made

    monkeypatch.setattr(DockerProvider, "_config", config_without_quota)
    hands = open_sandbox(on_docker)
    assert "can't enforce cpus" in (await hands.run("true")).status
    first = our_container()["Id"]
    assert await hands.sandbox.stop_if_idle()
    assert ((await hands.run("true")).status, our_container()["Id"]) == ("exit 0", first)
