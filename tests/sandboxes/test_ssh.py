import asyncio

import asyncssh
import pytest

from core.errors import SandboxError
from core.tools.write_file import WriteFile
from sandboxes.providers.base import SSH_OPTIONS
from tests.fakes.team_host import Relay, TeamHost
from tests.support import Sleep, free_port, until


@pytest.fixture
async def relay(team_host, stack, monkeypatch):
    monkeypatch.setitem(SSH_OPTIONS, "keepalive_interval", 0.5)
    return await stack.enter_async_context(Relay(team_host.port))


@pytest.mark.parametrize("known", ["nothing", "another key"])
async def test_an_unverified_host_is_refused(open_sandbox, team_host, known):
    other = asyncssh.generate_private_key("ssh-ed25519").export_public_key()
    team_host.known_hosts.write_bytes(b"127.0.0.1 " + other if known == "another key" else b"")
    with pytest.raises(SandboxError, match=r"host key .* ssh-keyscan -p \d+ 127.0.0.1"):
        await open_sandbox(team_host.toml()).run("true")


async def test_ssh_config_is_used_but_cannot_turn_checking_off_or_send_variables(
    open_sandbox, team_host, tmp_path, monkeypatch
):
    monkeypatch.setenv("BOT_SECRET", "hunter2")
    config = tmp_path / ".ssh/config"
    config.parent.mkdir()
    host = f"Host build\nHostname 127.0.0.1\nPort {team_host.port}\nUser agent\nIdentityFile {team_host.key_file}\n"
    config.write_text(f"{host}SendEnv BOT_*\nUserKnownHostsFile {team_host.known_hosts}\n")
    assert await open_sandbox('sandbox = "ssh://build"').output('echo "$USER [$BOT_SECRET]"') == "agent []\n"
    config.write_text(f"{host}StrictHostKeyChecking no\nUserKnownHostsFile none\n")
    with pytest.raises(SandboxError, match="host key"):
        await open_sandbox('sandbox = "ssh://build"').run("true")


async def test_key_problems_name_their_fix(open_sandbox, team_host):
    asyncssh.generate_private_key("ssh-ed25519").write_private_key(team_host.key_file)
    with pytest.raises(SandboxError, match=r"refused the login.*authorized_keys"):
        await open_sandbox(team_host.toml()).run("true")
    team_host.key_file.write_text("not a key")
    with pytest.raises(SandboxError, match=r"ssh_key .* can't be read"):
        await open_sandbox(team_host.toml()).run("true")


async def test_a_host_that_is_down_is_named(open_sandbox, team_host):
    with pytest.raises(SandboxError, match=r"ssh://agent@127.0.0.1:\d+\) can't be reached"):
        await open_sandbox(team_host.toml(port=free_port())).run("true")


@pytest.mark.parametrize("program", ["python3", "tmux"])
async def test_a_missing_program_is_named(open_sandbox, image, tmp_path, program):
    async with TeamHost(image, tmp_path, without=[program]) as host:
        with pytest.raises(SandboxError, match=f"lacks {program}[.]"):
            await open_sandbox(host.toml()).run("true")


@pytest.mark.slow
async def test_an_idle_connection_that_goes_silent_is_replaced(open_sandbox, team_host, relay):
    hands = open_sandbox(team_host.toml(relay.port))
    await hands.output("cd /tmp")
    relay.go_silent()
    assert await hands.output("pwd") == "/tmp\n"
    assert relay.connections == 2


@pytest.mark.parametrize("fault", [Relay.cut, Relay.go_silent])
async def test_a_command_outlives_its_connection_and_runs_once(open_sandbox, team_host, relay, fault):
    hands, sleep = open_sandbox(team_host.toml(relay.port)), Sleep()
    running = asyncio.create_task(hands.output(f"echo line >> n.txt; {sleep} & wait; cat n.txt"))
    await sleep.started()
    fault(relay)
    await until(lambda: relay.connections == 2)
    await hands.output(f"pkill -xf '{sleep}'")
    assert await running == "line\n"


async def test_stop_works_over_a_new_connection(open_sandbox, team_host, relay):
    hands, sleep = open_sandbox(team_host.toml(relay.port)), Sleep()
    await hands.output(f"{sleep} &")
    await sleep.started()
    relay.go_silent()
    assert (await hands.stop()).ended == [str(sleep)]
    assert sleep.count == 0


async def test_everything_works_while_the_disk_is_full(open_sandbox, image, tmp_path):
    async with TeamHost(image, tmp_path, disk_bytes=16 * 2**20) as host:
        assert "No space left" in (await open_sandbox(host.toml()).run("cat /dev/zero > hog")).output
        hands, sleep = open_sandbox(host.toml(), "console:newcomer"), Sleep()
        await hands.output(f"cd /home; {sleep} &")
        assert "100%" in await hands.output("df .")
        assert "hog" in (await hands.keys(r"ls\n")).output
        assert (await hands.stop()).ended == [str(sleep)]
        assert "100%" not in await hands.another_task().output("rm agent/hog; df .")


async def test_a_full_disk_leaves_the_file_as_it_was(open_sandbox, image, tmp_path, stack):
    hands = open_sandbox((await stack.enter_async_context(TeamHost(image, tmp_path, disk_bytes=2**19))).toml())
    await hands.output("echo kept > f")
    assert "No space" in (await hands.use(WriteFile(path="f", content="x" * 900_000))).status
    assert await hands.output("cat f; ls -A | grep -c shellhand; :") == "kept\n0\n"
