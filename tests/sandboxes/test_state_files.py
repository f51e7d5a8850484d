"""What shellhand keeps on a host may be damaged or unwritable, and must not grow without bound."""

import pytest

from core.errors import SandboxError
from core.risk.losses import Target
from tests.fakes.team_host import TeamHost
from tests.support import until

STATE = "~/.local/state/shellhand/*"


async def test_a_thread_whose_folder_became_a_file_goes_on_at_home(open_sandbox, on_local):
    hands = open_sandbox(on_local)
    await hands.output("mkdir /app; cd /app; rmdir /app; cp /bin/true /app")
    assert await hands.output("pwd") == "[/app is gone, so this ran in /root]\n/root\n"


@pytest.mark.parametrize(
    "damage",
    [
        "truncate -s 0",
        pytest.param("truncate -s 3", marks=pytest.mark.slow),
        pytest.param("truncate -s 900M", marks=pytest.mark.slow),
        pytest.param("shred -n 1", marks=pytest.mark.slow),
        pytest.param("chmod 0", marks=pytest.mark.slow),
    ],
)
async def test_damaged_state_counts_as_missing(open_sandbox, on_ssh, damage):
    hands = open_sandbox(on_ssh)
    await hands.output("cd /tmp; export A=1; x=2; echo made > file")
    await hands.keys(r"true\n")
    await hands.another_task("other").output(f"find {STATE} -type f -exec {damage} {{}} +")

    hands = open_sandbox(on_ssh)
    assert (await hands.sandbox.inspect("thread", [])).folder == "/home/agent"
    assert await hands.sandbox.files_at_risk("thread", [Target("/etc/group", follows_links=True)]) == ["/etc/group"]
    result = await hands.run("echo $PWD $A $x; x=3")
    assert result.output == "/home/agent\n"
    assert "could not be read, so this ran in /home/agent" in result.status
    assert (await hands.run("test $x = 3")).status == "exit 0"
    assert "42" in (await hands.keys(r"echo $((6 * 7))\n")).output
    assert not (await hands.stop()).survivors


async def test_everything_works_once_the_home_folder_is_read_only(open_sandbox, on_ssh):
    old = open_sandbox(on_ssh)
    await old.output("export A=1")
    await old.run("chmod -R a-w ~")
    for hands in (old, old.another_task("new"), open_sandbox(on_ssh, "console:newcomer")):
        assert await hands.output("cd /tmp; x=2; echo ran") == "ran\n"
        assert await hands.output("echo $PWD $x") == "/tmp 2\n"
    assert await old.output("echo $A") == "1\n"
    assert "whole output is in /dev/shm" in (await old.run("seq 9999")).status
    assert "42" in (await old.keys(r"echo $((6 * 7))\n")).output


async def test_a_failed_save_of_the_variables_keeps_the_result(open_sandbox, on_ssh):
    hands = open_sandbox(on_ssh)
    await hands.output("true")
    result = await hands.run(f"chmod a-w {STATE}/threads /dev/shm/shellhand-*/*; cd /tmp; echo ran")
    assert result.output == "ran\n"
    assert result.status.startswith("exit 0; its folder and variables were not kept")


@pytest.mark.slow
async def test_saved_outputs_stay_within_a_tenth_of_the_disk_and_the_oldest_go_first(open_sandbox, on_local):
    hands = open_sandbox(f"{on_local}disk_mb = 1000")
    results = [await hands.run(f"head -c {size}M /dev/zero") for size in (40, 40, 120)]
    oldest, *newer = [result.status.rpartition(" ")[2] for result in results]
    assert "first part" in results[-1].status
    assert int(await hands.output("du -sm ~/.local/state/shellhand | cut -f1")) <= 100
    await hands.output(f"test ! -e {oldest} && ls {' '.join(newer)}")


async def test_old_records_are_deleted_while_a_connection_lasts(open_sandbox, on_local):
    hands = open_sandbox(on_local)
    old, idle = hands.another_task("old"), hands.another_task("idle")
    await old.output("cd /tmp; secret=1; seq 9999")
    await idle.output("x=1")
    await hands.output(f"cd {STATE}/tasks/..; touch -d '8 days ago' threads/idle* tasks/old-* outputs/* pruned")
    await hands.output("touch -d '91 days ago' threads/old* pruned")

    async def only_the_note_is_left():
        return await hands.output("find . -path '*old*'") == "./threads/old.lost\n"

    await until(only_the_note_is_left, seconds=20)
    assert await idle.output("echo $x") == "1\n"
    assert await old.output("echo $secret") == "[/tmp is gone, so this ran in /root]\n\n"


async def test_a_file_that_does_not_fit_leaves_no_part_behind(open_sandbox, image, tmp_path, stack):
    hands = open_sandbox((await stack.enter_async_context(TeamHost(image, tmp_path, disk_bytes=2**20))).toml())
    with pytest.raises(SandboxError, match="No space"):
        await hands.sandbox.write_file("~/uploads/one/big", bytes(2**21))
    assert await hands.output("find uploads -type f") == ""
