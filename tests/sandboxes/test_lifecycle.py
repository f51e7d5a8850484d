import asyncio
import secrets
from contextlib import suppress

import pytest

from core.errors import SandboxError
from tests.sandboxes.hands import Hands
from tests.sandboxes.marks import CONTAINERS, SLOW_LOCAL, SLOW_SSH
from tests.support import Sleep, until

BOOT = "readlink /proc/1/ns/pid; cut -d' ' -f22 /proc/1/stat"
CONTROL = "/etc/ssh/sshd_config.d\n"  # Shows that the search itself works.

on_local_and_the_team_host = pytest.mark.parametrize("any_sandbox", ["local", SLOW_SSH], indirect=True)
always_slow = pytest.mark.parametrize("made_sandbox", [SLOW_LOCAL, *CONTAINERS], indirect=True)


async def test_a_new_sandbox_sees_none_of_the_bots_files_processes_or_variables(
    open_sandbox, any_sandbox, tmp_path, monkeypatch, stack
):
    monkeypatch.setenv("BOT_SECRET", "hunter2")
    (marker := tmp_path / secrets.token_hex()).touch()
    hands, sleep = open_sandbox(any_sandbox), Sleep()
    process = await asyncio.create_subprocess_exec(*str(sleep).split())
    stack.push_async_callback(process.wait)
    stack.callback(process.kill)
    names = " -o -name ".join([marker.name, "client_key", "container_key", "docker.sock", "serviceaccount"])
    assert await hands.output(f"find / -name {names} -o -name sshd_config.d 2>/dev/null; :") == CONTROL
    assert sleep.seconds not in await hands.output("ps axww")
    assert not (await hands.run("grep -as 'hunte[r]2' /proc/*/environ")).ok


async def test_it_survives_killing_everything_in_it(open_sandbox, made_sandbox):
    hands = open_sandbox(made_sandbox)
    await hands.run("kill -9 -1; kill -9 1")
    assert await hands.output("echo alive") == "alive\n"


@on_local_and_the_team_host
async def test_stop_works_after_the_task_has_removed_shellhands_own_files(open_sandbox, any_sandbox):
    hands, sleep = open_sandbox(any_sandbox), Sleep()
    await hands.run(f"{sleep} & rm -rf /dev/shm/* ~/.local")
    await sleep.started()
    assert (await hands.stop()).ended == [str(sleep)]
    assert await hands.another_task().output("echo fine") == "fine\n"


@on_local_and_the_team_host
async def test_a_connection_lost_while_the_terminal_opens_locks_nothing(open_sandbox, any_sandbox):
    first, second = open_sandbox(any_sandbox), open_sandbox(any_sandbox)
    sleep = Sleep()
    await first.output(f"echo '[[ $- != *i* ]] || {sleep}' > ~/.bashrc")
    opening = asyncio.create_task(first.keys("x"))
    await sleep.started()
    opening.cancel()
    await first.sandbox.close()
    assert await second.output("echo free") == "free\n"


async def test_reset_ends_the_terminal_and_deletes_only_what_shellhand_made(open_sandbox, any_sandbox):
    hands = open_sandbox(any_sandbox)
    is_made, sleep = "ssh://" not in any_sandbox, Sleep()
    await hands.output("touch file /tmp/file; export KEPT=1")
    await hands.keys(rf"{sleep}\n", 0)
    await sleep.started()
    assert await hands.sandbox.reset() == is_made
    await until(lambda: sleep.count == 0)
    after = hands.another_task()
    assert await after.output("echo $KEPT; find ~ /tmp -name file | wc -l") == ("\n0\n" if is_made else "\n2\n")
    assert (await after.keys("")).status == "at the prompt"


async def test_reset_fails_a_running_command_and_does_not_run_it_again(open_sandbox, made_sandbox):
    hands, sleep = open_sandbox(made_sandbox), Sleep()
    await hands.sandbox.connect()
    running = asyncio.create_task(hands.run(f"touch ran; {sleep}"))
    await sleep.started()
    await hands.sandbox.reset()
    with pytest.raises(SandboxError, match="reset while this was running"):
        await running
    assert await hands.another_task().output("ls") == ""


async def test_two_bots_that_start_at_once_share_one_sandbox_and_one_set_up(open_sandbox, any_sandbox, tmp_path):
    (tmp_path / "setup.sh").write_text("sleep 0.3\necho line >> ~/set-up")
    settings = f'{any_sandbox}setup = "setup.sh"'

    async def start():
        hands = open_sandbox(settings)
        await hands.sandbox.connect()
        return await hands.output(f"cat set-up; {BOOT}")

    starts = [*await asyncio.gather(start(), start()), await start()]
    assert (len(set(starts)), starts[0].count("line")) == (1, 1)


async def test_a_failed_set_up_says_why_and_is_tried_again_as_is_one_that_was_reset(open_sandbox, tmp_path):
    (script := tmp_path / "setup.sh").write_text("echo no such repository\nfalse\ntouch went-on")
    hands = open_sandbox('setup = "setup.sh"')
    with pytest.raises(SandboxError, match=r"set-up script failed \(exit 1\).*\nno such repository"):
        await hands.sandbox.connect()
    script.write_bytes(b"\xef\xbb\xbf#!/bin/bash\r\ntouch mended\r\n")
    for _ in range(2):
        await hands.sandbox.connect()
        assert await hands.output("ls") == "mended\n"
        await hands.sandbox.reset()


def assert_only_a_new_pod_is_told_of(result, made_sandbox):
    """The other kinds lose no file when they stop."""
    told = "exit 0; this is a new pod" if "kubernetes" in made_sandbox else "exit 0"
    assert result.status.partition(":")[0] == told


@always_slow
async def test_an_idle_sandbox_stops_and_comes_back_with_its_files(open_sandbox, made_sandbox):
    hands, sleep = open_sandbox(f"{made_sandbox}idle_seconds = 3"), Sleep()
    boot = await hands.output(f"echo kept > file; {sleep} & {BOOT}")
    await hands.keys("")
    await asyncio.sleep(4)
    assert await hands.output(f"pkill -xf '{sleep}'; {BOOT}") == boot
    await until(lambda: not hands.sandbox._connection._link.is_open)
    result = await hands.run(f"cat file; {BOOT}")
    assert (result.output.startswith("kept\n"), boot in result.output, result.ok) == (True, False, True)
    assert_only_a_new_pod_is_told_of(result, made_sandbox)


async def test_at_the_cap_an_idle_sandbox_makes_room_and_a_busy_one_does_not(open_pool, made_sandbox, variables):
    variables["SHELLHAND_MAX_SANDBOXES"] = "2"
    pool, sleep = open_pool(made_sandbox), Sleep()
    busy, idle, new = (Hands(pool.get(f"console:{name}")) for name in ("busy", "idle", "new"))
    await busy.output(f"{sleep} &")
    await idle.keys(r"echo kept > file\n")
    await new.output(f"{sleep} &")
    with pytest.raises(SandboxError, match=r"All 2 sandboxes .* SHELLHAND_MAX_SANDBOXES"):
        await idle.run("true")
    assert sleep.count == 2
    await new.stop()
    result = await idle.run("cat file")
    assert result.output == "kept\n"
    assert_only_a_new_pod_is_told_of(result, made_sandbox)


@always_slow
async def test_the_command_lists_stops_and_removes_them(open_sandbox, made_sandbox, shellhand, tmp_path):
    async def listed():
        return [line.split() for line in (await shellhand("sandboxes", "list")).stdout.splitlines()[1:]]

    (tmp_path / "shellhand.toml").write_text(f"[defaults]\n{made_sandbox}")
    one, other, sleep = open_sandbox(made_sandbox, "console:one"), open_sandbox(made_sandbox, "slack:C1"), Sleep()
    await one.output(f"head -c 30000000 /dev/zero > big; {sleep} &")
    await other.output("mkdir -p a/b; chmod 0 a/b a")
    assert (await shellhand("sandboxes", "stop", "one")).status == 0
    first, second = await listed()
    assert (first[:3], second[:3]) == (["console:one", one.sandbox.name, "stopped"], ["slack:C1", first[1], "running"])
    assert first[3] == "unknown" if first[1] == "kubernetes" else (30 <= float(first[3]) < 35, first[4]) == (True, "MB")
    assert sleep.count == 0
    result = await one.run("ls")
    assert (result.output, "its programs ended" in result.status) == ("big\n", True)

    assert "no sandbox for 'console:none'" in (await shellhand("sandboxes", "remove", "none", "one")).stderr
    assert (await shellhand("sandboxes", "remove", "--all", "--yes")).status == 0
    assert (await listed(), list(tmp_path.glob("home/sandboxes/*"))) == ([], [])


async def test_making_room_never_cuts_off_a_command(open_pool, variables):
    async def work(channel):
        for _ in range(4):
            with suppress(SandboxError):
                statuses.append((await Hands(pool.get(channel)).run("sleep 0.1")).status)
            await asyncio.sleep(0.1)

    variables["SHELLHAND_MAX_SANDBOXES"] = "2"
    pool, statuses = open_pool(), []
    await asyncio.gather(*(work(f"console:{number}") for number in range(4)))
    assert set(statuses) == {"exit 0"}
