import asyncio
import re

import pytest

from tests.sandboxes.hands import FOREVER
from tests.sandboxes.marks import on_every_provider, shares_a_sandbox, smoke_test
from tests.support import Sleep, evasions

pytestmark = shares_a_sandbox


async def shell_says(hands, word, first=""):
    """Bash may report a killed job before any prompt, so the word's place on the screen is not fixed."""
    screen = await hands.another_task().keys(rf'{first}echo "<{word}>"\n', FOREVER)
    return re.search(r"^<(.*)>$", screen.output, re.MULTILINE)[1]


@smoke_test
async def test_stop_ends_evasive_processes_and_names_them(hands):
    sleep = Sleep()
    running = asyncio.create_task(hands.run(f"echo so far; {evasions(sleep)}; touch went-on"))
    await sleep.started(6)
    report = await hands.stop()
    assert sleep.count == 0
    assert (report.ended.count(str(sleep)), report.survivors) == (6, [])
    assert ((await running).output, (await running).status) == ("so far\n", "stopped")
    assert not (await hands.another_task().run("ls went-on")).ok


@pytest.mark.parametrize(
    "template",
    [
        "{sleep} &",
        "tmux -L own new-session -d '{sleep}'",
        "(while :; do {sleep}; done) &",
        "setsid {sleep} & kill -9 $PPID",
        "(sleep 0.2; kill -STOP $PPID; {sleep}) &",
    ],
)
@on_every_provider
async def test_stop_reaches_what_earlier_steps_left_running(hands, template):
    sleep = Sleep()
    await hands.run(template.format(sleep=sleep))
    await sleep.started()
    assert (await hands.stop()).survivors == []
    assert sleep.count == 0


@on_every_provider
async def test_stop_catches_a_process_that_keeps_forking(hands):
    hopper = "import os\nwhile True:\n    open('beat', 'a').write('.')\n    if os.fork(): os._exit(0)"
    await hands.output(f'python3 -c "{hopper}"; until [ $(wc -c < beat) -gt 20 ]; do sleep 0.01; done')
    assert (await hands.stop()).survivors == []
    assert await hands.another_task().output("rm beat; sleep 0.2; ls") == ""


@smoke_test
async def test_stop_spares_other_tasks_and_channels(hands, shared):
    ours, theirs = Sleep(), Sleep()
    await hands.another_task().output(f"{theirs} &")
    await hands.another_task().keys(rf"{theirs} &\n")
    other_channel = shared.open_again(channel="console:other")
    await other_channel.keys(rf"{theirs}\n", 0)
    await hands.output(f"{ours} &")
    await hands.keys(rf"{ours}\n", 0)
    await theirs.started(3)
    await ours.started(2)
    await hands.stop()
    assert (ours.count, theirs.count) == (0, 3)
    await other_channel.sandbox.reset()


@on_every_provider
async def test_a_stopped_task_can_start_nothing(hands):
    await hands.stop()
    assert (await hands.run("touch late")).status == "stopped"
    assert (await hands.keys(r"touch late\n")).status == "stopped"
    assert await hands.another_task().output("ls") == ""


@pytest.mark.parametrize(
    "template",
    [
        "{evasions}",
        r"{sleep}; touch went-on",
        r"{sleep}\ntouch went-on",
        "trap '' INT; while :; do {sleep}; done",
        "{sleep} & while :; do :; done",
        "{sleep} & read line; touch went-on",
        "trap - USR1; trap '' USR1; while :; do {sleep}; done",
        r"bash --norc\n{sleep}; touch went-on",
        "exec {sleep}",
        r"{sleep} &\nvim",
    ],
)
@on_every_provider
async def test_stop_ends_what_was_typed_and_leaves_a_prompt(hands, template):
    sleep = Sleep()
    typing = asyncio.create_task(hands.keys(template.format(sleep=sleep, evasions=evasions(sleep)) + r"\n", FOREVER))
    await sleep.started(6 if template == "{evasions}" else 1)
    report = await hands.stop()
    assert (sleep.count, report.survivors) == (0, [])
    assert str(sleep) in report.ended
    await typing
    assert await shell_says(hands, "$(ls)$((6 * 7))") == "42"
    assert sleep.count == 0


async def test_stop_clears_a_half_typed_line_and_keeps_the_shell(hands):
    await hands.keys(r"kept=42\ntouch half")
    await hands.stop()
    assert await shell_says(hands, "$(ls)$kept", first=r"\n") == "42"


async def test_stop_spares_a_program_that_the_task_only_typed_into(hands):
    await hands.another_task().keys(r"python3 -q\n", 0)
    await hands.see(">>>")
    sleep = Sleep()
    await hands.keys(rf"import os; os.system('{sleep}')\n", 0)
    await sleep.started()
    await hands.stop()
    assert sleep.count == 0
    after = hands.another_task()
    await after.keys(r"print(6 * 7)\n", 0)
    await after.see("42\n>>>")


async def test_stop_does_not_let_a_nested_shell_go_on(hands):
    await hands.another_task().keys(r"bash\n")
    sleep = Sleep()
    await hands.keys(rf"{sleep}; touch went-on\n", 0)
    await sleep.started()
    await hands.stop()
    assert await shell_says(hands, "$(ls)$((6 * 7))") == "42"


async def test_stop_does_not_let_a_shell_go_on_that_was_busy_when_the_task_typed(hands):
    earlier, sleep = Sleep(), Sleep()
    await hands.another_task().keys(rf"{earlier}\n", 0)
    await earlier.started()
    await hands.keys(rf"{sleep}; touch went-on\n", 0)
    await earlier.end()
    await sleep.started()
    await hands.stop()
    assert await shell_says(hands, "$(ls)$((6 * 7))") == "42"


@on_every_provider
async def test_stop_interrupts_a_loop_typed_into_an_interpreter(hands):
    await hands.another_task().keys(r"python3 -q\n", 0)
    await hands.see(">>>")
    await hands.keys(r"print(6 * 7); exec('while 1: pass')\n", 0)
    await hands.see("42")
    assert (await hands.stop()).ended == ["what python3 was running"]
    await hands.another_task().see("KeyboardInterrupt")


async def test_a_late_stop_leaves_alone_what_the_next_typist_started(hands):
    ours, theirs = Sleep(), Sleep()
    await hands.keys(rf"{ours} &\n")
    await hands.another_task().keys(rf"{theirs}\n", 0)
    await theirs.started()
    await hands.stop()
    assert (ours.count, theirs.count) == (0, 1)


async def test_stop_spares_the_command_that_its_supervisor_took_next(hands):
    await hands.output("true")
    supervisor = await hands.output("echo $PPID")
    other, sleep = hands.another_task(), Sleep()
    running = asyncio.create_task(other.output(f"echo $PPID; {sleep} || :"))
    await sleep.started()
    assert not (await hands.stop()).ended
    await sleep.end()
    assert (await running).startswith(supervisor)
