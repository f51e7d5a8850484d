import asyncio
from contextlib import suppress

import pytest

from core.errors import SandboxError
from tests.sandboxes.conftest import Hands
from tests.support import Sleep, until

BOOT = "readlink /proc/1/ns/pid; cut -d' ' -f22 /proc/1/stat"


async def test_a_command_outlives_the_bot_and_runs_once(open_sandbox, any_sandbox):
    first, second, sleep = open_sandbox(any_sandbox), open_sandbox(any_sandbox), Sleep()
    action, command = first.action(), f"echo line >> n.txt; {sleep} & wait; cat n.txt"
    running = asyncio.create_task(first.sandbox.run(action, command, 60))
    await sleep.started()
    running.cancel()
    await first.sandbox.close()
    await second.output(f"pkill -xf '{sleep}'")
    assert (await second.sandbox.run(action, command, 60)).head == "line\n"


async def test_a_dropped_connection_is_made_anew(hands):
    sshd = "$(ps -o ppid= $(pgrep -ox shellhand))"
    assert await hands.output(f"echo line >> n.txt; kill -9 {sshd}; sleep 0.2; cat n.txt") == "line\n"


async def test_reset_ends_the_terminal_and_deletes_only_what_shellhand_made(hands, any_sandbox):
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


async def test_only_the_named_variables_go_in_and_none_is_saved(open_sandbox, any_sandbox, variables):
    variables |= {"DEPLOY_KEY": 'it\'s $(a) "b"', "OTHER_KEY": "stays out"}
    hands = open_sandbox(f'{any_sandbox}env = ["DEPLOY_KEY"]')
    assert await hands.output('echo "$DEPLOY_KEY$OTHER_KEY"') == 'it\'s $(a) "b"\n'
    assert "it's $(a)" in (await hands.keys(r"echo $DEPLOY_KEY\n")).output
    assert await open_sandbox(any_sandbox).output("echo $DEPLOY_KEY") == "\n"


def assert_only_a_new_pod_is_told_of(result, made_sandbox):
    """The other kinds lose no file when they stop."""
    told = "exit 0; this is a new pod" if "kubernetes" in made_sandbox else "exit 0"
    assert result.status.partition(":")[0] == told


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
