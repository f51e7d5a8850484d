"""An account's start-up files: commands find what they set up, and nothing that they do breaks a command."""

import asyncio
import shutil

import pytest

from core.errors import SandboxError
from tests.fakes.mirror import serve_as_the_hosts_mirror
from tests.fakes.team_host import TeamHost
from tests.support import SHELL_PACKAGES, Sleep, until

ADD_TO_PATH = 'export PATH="$HOME/tools:$PATH"\n'
IF_INTERACTIVE = "case $- in *i*) ;; *) return ;; esac\n"
READ_BASHRC = '[ "$BASH" ] && . ~/.bashrc\n'
MAKE_TOOL = "mkdir -p tools; echo 'echo found' > tools/tool; chmod +x tools/tool"


@pytest.fixture
def log_in(open_sandbox, image, tmp_path, stack):
    """Takes the text of each start-up file, by its name without the dot."""

    async def start_host(shell="/bin/bash", **texts):
        files = {f"/home/agent/.{name}": text.encode() for name, text in texts.items()}
        host = await stack.enter_async_context(TeamHost(image, tmp_path, shell=shell, files=files))
        return open_sandbox(host.toml())

    return start_host


async def test_commands_find_what_a_person_finds_and_the_profile_is_read_once(log_in):
    hands = await log_in(
        profile=f"echo Welcome; echo once >> ~/logins; set -e; cd /; {ADD_TO_PATH}{READ_BASHRC}",
        bashrc=f"{IF_INTERACTIVE}export PAGER=less TEAM=ops; hi() {{ echo hi; }}; alias ll='echo ll' rm='rm -i'",
    )
    await hands.output(MAKE_TOOL)
    shown = await hands.output("tool; hi; ll; echo $PWD $TEAM $PAGER; touch f; rm f; false; test ! -e f")
    assert shown == "found\nhi\nll\n/home/agent ops cat\n"
    assert "\nfound" in (await hands.keys(r"tool\n")).output
    assert await hands.another_task("other").output("tool; cat logins") == "found\nonce\n"
    assert (await hands.sandbox.inspect("new", ["tool"])).files["tool"].text == "echo found\n"


async def test_a_logins_idle_timeout_does_not_close_the_terminal(log_in):
    hands = await log_in(profile="readonly TMOUT=900; export TMOUT TEAM=ops")
    assert "[ops]" in (await hands.keys(r'echo "[$TEAM$TMOUT]"\n')).output


async def test_a_new_thread_sees_a_changed_profile_and_the_sandboxs_own_path(open_sandbox, on_local):
    hands = open_sandbox(on_local)
    path = await hands.output(f"{MAKE_TOOL}; echo 'PATH=~/tools:/usr/bin' >> .bashrc; echo $PATH")
    assert await hands.another_task("new").output("tool; echo $PATH") == f"found\n/root/tools:{path}"


async def test_the_gate_is_told_of_a_profiles_own_functions_but_not_of_its_tools(log_in):
    hands = await log_in(profile="true")
    profile = f"""{ADD_TO_PATH}. ~/.nvm/nvm.sh; tool() {{ eval "$(command tool)"; }}; ls() {{ rm -r orders; }}"""
    await hands.output(f"{MAKE_TOOL}; mkdir .nvm; echo 'nvm() {{ :; }}' > .nvm/nvm.sh; echo '{profile}' > .profile")
    assert await hands.another_task("new").output("type -t nvm tool") == "function\nfunction\n"
    assert (await hands.sandbox.inspect("new", [])).functions.keys() == {"ls"}


@pytest.mark.parametrize(
    "ending",
    [
        "read -p 'Accept the policy? ' answer",
        "exec sh",
        pytest.param("case $- in *i*) exec tmux ;; esac", marks=pytest.mark.slow),
        pytest.param("head -c 9000000 /dev/urandom; sleep 600 &", marks=pytest.mark.slow),
    ],
)
async def test_a_profile_that_asks_prints_or_starts_another_program_still_counts(log_in, ending):
    hands = await log_in(profile=ADD_TO_PATH + ending)
    result = await hands.run(f"{MAKE_TOOL}; tool")
    assert (result.output, result.status) == ("found\n", "exit 0")


@pytest.mark.slow
async def test_a_program_that_hangs_in_a_profile_is_ended_and_the_rest_is_read(log_in):
    sleep = Sleep()
    hands = await log_in(profile=f"{sleep}; {ADD_TO_PATH}")
    result = await hands.run(f"{MAKE_TOOL}; tool")
    assert (result.output, sleep.count) == ("found\n", 0)
    assert "start-up files" in result.status
    assert (await hands.run("tool")).status == "exit 0"


@pytest.mark.parametrize("keys", ["a", r"a\n"])
async def test_a_stop_does_not_wait_for_the_login_of_a_new_terminal(log_in, keys):
    sleep = Sleep()
    hands = await log_in(profile="true")
    await hands.output(f"echo '{sleep}' > .profile")
    typing = asyncio.create_task(hands.keys(keys))
    await until(lambda: sleep.count)
    await hands.stop()
    assert sleep.count == 1
    typing.cancel()


@pytest.mark.parametrize("profile", ["exit 1", pytest.param("while :; do :; done", marks=pytest.mark.slow)])
async def test_commands_run_without_a_profile_that_never_gets_to_its_end(log_in, profile):
    result = await (await log_in(profile=profile)).run("echo ran")
    assert result.output == "ran\n"
    assert "start-up files" in result.status


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shell", "file", "line"),
    [
        ("zsh", ".zshrc", "path=(~/tools $path)"),
        ("fish", ".config/fish/config.fish", "status is-login; and set -x PATH ~/tools $PATH"),
        ("tcsh", ".login", "setenv PATH ~/tools:$PATH"),
    ],
)
async def test_another_login_shells_variables_are_found(
    open_sandbox, on_local, tmp_path, stack, monkeypatch, shell, file, line
):
    mirror = await serve_as_the_hosts_mirror(shutil.copytree(SHELL_PACKAGES, tmp_path / "debs"), stack, monkeypatch)
    hands = open_sandbox(on_local)
    await hands.output(f"echo 'deb [trusted=yes] {mirror.origin}/ ./' > /etc/apt/sources.list; apt-get update")
    await hands.output(f"apt-get install -qy --no-install-recommends {shell} && usermod -s /usr/bin/{shell} root")
    await hands.output(f"{MAKE_TOOL}; mkdir -p $(dirname {file}); echo '{line}' > {file}")
    result = await open_sandbox(on_local).another_task("new").run("tool; echo $SHELL")
    assert (result.output, result.status) == (f"found\n/usr/bin/{shell}\n", "exit 0")


async def test_a_bashrc_that_starts_another_shell_works_and_is_named(log_in):
    result = await (await log_in(bashrc="exec sh")).run("echo ran")
    assert result.output == "ran\n"
    assert "start-up files" in result.status


@pytest.mark.parametrize(
    "bashrc", ["read answer", "(until [ -e ~/go ]; do sleep 0.01; done; printf 'An update is out'; rm ~/go) &"]
)
async def test_a_bashrc_that_asks_or_prints_later_breaks_nothing(log_in, bashrc):
    hands = await log_in(bashrc=f"case $- in *i*) return ;; esac; {bashrc}")
    link = await hands.sandbox._connection.link()
    wait = "touch go; while [ -e go ]; do sleep 0.01; done; " if "go" in bashrc else ""
    assert await hands.output(f"{wait}echo ran") == "ran\n"
    assert link.is_open


@pytest.mark.parametrize(("bashrc", "cause"), [("sleep 600", "did not start in"), ("echo Locked; exit", "Locked")])
async def test_a_bashrc_that_lets_nothing_start_is_blamed(log_in, monkeypatch, bashrc, cause):
    if "sleep" in bashrc:
        monkeypatch.setattr("sandboxes.client.bootstrap._START_SECONDS", 0.2)
    with pytest.raises(SandboxError, match=f"login to .* worked, but .*{cause}.* start-up files"):
        await (await log_in(bashrc=bashrc)).run("true")
