"""Hosts that ~/.ssh/config reaches through other hosts, or through a program."""

import asyncssh
import pytest

from core.errors import SandboxError
from tests.fakes.team_host import TeamHost
from tests.support import free_port


@pytest.fixture
async def jump(image, tmp_path, stack):
    """A second host, with a host key and a client key of its own."""
    (tmp_path / "jump").mkdir()
    return await stack.enter_async_context(TeamHost(image, tmp_path / "jump"))


@pytest.fixture
def run_with(open_sandbox, team_host, tmp_path):
    """Runs a command on the team host, which the config calls `build`."""

    async def run(config):
        (tmp_path / ".ssh").mkdir(exist_ok=True)
        (tmp_path / ".ssh/config").write_text(f"Host build\nHostname 127.0.0.1\n{config}\n")
        return await open_sandbox(team_host.toml().replace("127.0.0.1", "build")).output("echo $USER")

    return run


def entry_for(host, name="jump"):
    return f"Host {name}\nHostname 127.0.0.1\nPort {host.port}\nUser agent\n"


async def test_the_channels_key_and_known_hosts_apply_to_every_hop(run_with, team_host):
    hops = f"second,ssh://agent@127.0.0.1:{team_host.port},agent@[127.0.0.1]:{team_host.port}"
    second = f"{entry_for(team_host, 'second')}ProxyJump First\n"
    assert await run_with(f"ProxyJump {hops}\n{second}{entry_for(team_host, 'First')}") == "agent\n"


@pytest.mark.slow
async def test_a_jump_host_may_have_a_key_and_known_hosts_of_its_own(run_with, jump, tmp_path):
    own = f"IdentityFile {jump.key_file}\nUserKnownHostsFile {jump.known_hosts}"
    assert await run_with(f"ProxyJump jump\n{entry_for(jump)}{own}") == "agent\n"
    jump.key_file.rename(tmp_path / ".ssh/id_ed25519")
    jump.known_hosts.rename(tmp_path / ".ssh/known_hosts")
    assert await run_with(f"ProxyJump jump\n{entry_for(jump)}") == "agent\n"


@pytest.mark.slow
async def test_an_error_names_the_host_that_failed(run_with, team_host, jump):
    through_jump = f"ProxyJump jump\n{entry_for(jump)}"
    trusted = f"{through_jump}UserKnownHostsFile {jump.known_hosts}\n"
    for config, error in [
        (through_jump, f"host key of the jump host jump .* ssh-keyscan -p {jump.port} 127.0.0.1"),
        (f"{through_jump}UserKnownHostsFile none\nIdentityFile {jump.key_file}", "host key of the jump host jump"),
        (trusted, "jump host jump refused the login"),
        (f"ProxyJump 127.0.0.1:{free_port()}", r"can't be reached: the jump host 127.0.0.1:\d+: "),
        (f"{through_jump}ProxyJump jump", "ProxyJump .* leads back to jump"),
    ]:
        with pytest.raises(SandboxError, match=error):
            await run_with(config)
    asyncssh.generate_private_key("ssh-ed25519").write_private_key(team_host.key_file)
    with pytest.raises(SandboxError, match=r"ssh://agent@build:\d+ refused the login"):
        await run_with(f"{trusted}IdentityFile {jump.key_file}")
    team_host.port = free_port()
    with pytest.raises(SandboxError, match=r"the jump host jump can't reach 127.0.0.1"):
        await run_with(f"{trusted}IdentityFile {jump.key_file}")


@pytest.mark.slow
async def test_a_proxy_command_runs_in_a_shell_and_its_complaint_is_shown(run_with, tmp_path):
    relay = tmp_path / "relay"
    relay.write_text("#!/bin/bash\nexec 3<>/dev/tcp/$1/$2\necho Connected >&2\nexec 2>&-\ncat <&3 & exec cat >&3\n")
    relay.chmod(0o755)
    assert await run_with("ProxyCommand ~/relay %h %p") == "agent\n"
    with pytest.raises(SandboxError, match=r"ProxyCommand.*: Your session has expired"):
        await run_with("ProxyCommand sh -c 'echo Your session has expired >&2'")
