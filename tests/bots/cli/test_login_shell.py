import sys
from pathlib import Path

import asyncssh
import pytest

from tests.fakes.model import done, run
from tests.fakes.team_host import TeamHost
from tests.program import SHELLHAND
from tests.support import ROOT


@pytest.fixture
async def ssh(image, team_host, model, variables, tmp_path, stack):
    """Returns a connection to a real sshd, as an account whose shell is shellhand. Another host is its sandbox."""
    settings = {name: value for name, value in variables.items() if name.startswith("OPENAI_")}
    settings["SLACK_BOT_TOKEN"] = "xoxb-not-for-logins"
    files = {
        "/home/agent/.env": "".join(f"{name}={value}\n" for name, value in settings.items()).encode(),
        "/home/agent/shellhand.toml": f"[defaults]\n{team_host.toml()}".encode(),
        **{str(path): path.read_bytes() for path in (team_host.key_file, team_host.known_hosts)},
    }
    (folder := tmp_path / "gateway").mkdir()
    installed = {Path(sys.base_prefix), Path(sys.prefix), ROOT} - {Path("/usr")}
    host = TeamHost(image, folder, shell=SHELLHAND, folders=sorted(installed), files=files)
    await stack.enter_async_context(host)
    keys = {"client_keys": [host.key_file], "known_hosts": str(host.known_hosts)}
    return await stack.enter_async_context(
        asyncssh.connect("127.0.0.1", host.port, username="agent", config=None, agent_path=None, **keys)
    )


@pytest.mark.slow
async def test_ssh_answers_a_question_or_opens_the_conversation(ssh, model):
    model.script(run("echo $((6 * 7))"), done("It is 42."), done("Hello again."))
    answered = await ssh.run("what's 6 * 7; $(exactly)?", stdin=asyncssh.DEVNULL)
    assert (answered.exit_status, answered.stdout) == (0, "It is 42.\n"), answered.stderr
    assert model.requests[-1].said == ["agent: what's 6 * 7; $(exactly)?"]
    assert model.requests[-1].results == ["42\n[exit 0]"]

    async with ssh.create_process(term_type="xterm", term_size=(100, 30)) as session:
        await session.stdout.readuntil("›")
        for line, expected in (("!run echo $((7 * 7))", "49"), ("hello", "Hello again.")):
            session.stdin.write(f"{line}\r")
            await session.stdout.readuntil(expected)
        await session.stdout.readuntil("›")
        session.stdin.write("\x04")
        assert (await session.wait()).exit_status == 0
