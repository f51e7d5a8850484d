import pytest

from core.terminal.cells import grid
from core.terminal.notation import to_bytes
from tests.sandboxes.hands import FOREVER
from tests.sandboxes.marks import on_every_provider, shares_a_sandbox, smoke_test

pytestmark = shares_a_sandbox


@smoke_test
async def test_the_screen_has_the_prompt_its_status_and_the_cursor(hands):
    result = await hands.keys(r"clear; cd /tmp; stty size; false\n", FOREVER)
    assert result.status == "at the prompt"
    assert result.output == '36 120\n/tmp[1]$ ▮\nCursor info: row=1, col=9, char=" "'


@on_every_provider
async def test_the_cursor_counts_wide_characters_as_two_columns(hands):
    await hands.keys(r"clear\n")
    result = await hands.keys(r"echo 日本x\e[D", FOREVER)
    assert result.output == '~[0]$ echo 日本▮\nCursor info: row=0, col=15, char="x"'


async def test_it_waits_for_the_real_prompt_and_not_for_one_in_the_output(hands):
    result = await hands.keys(r"printf '~[0]$ '; read -t 0.4; sleep 0.4; echo $((6 * 7))\n", FOREVER)
    assert "42\n" in result.output


async def test_empty_keys_wait_and_look(hands):
    started = await hands.keys(r"until [ -e go ]; do sleep 0.05; done; echo $((6 * 7))\n", 0.2)
    assert started.status == "still running"
    await hands.output("touch go")
    assert "42\n" in (await hands.keys("", FOREVER)).output


@on_every_provider
async def test_job_control(hands):
    await hands.keys(r"python3 -c 'print(6 * 7); input()'\n", 0)
    await hands.see("42")
    assert "Stopped" in (await hands.keys(r"\x1a", FOREVER)).output
    assert (await hands.keys(r"fg\n", 0.2)).status == "still running"
    await hands.output("while ps -o stat= -C python3 | grep -q T; do sleep 0.01; done")
    assert "KeyboardInterrupt" in (await hands.keys(r"\x03", FOREVER)).output


async def test_enter_is_a_carriage_return_for_a_raw_program(hands):
    program = "import os, tty; tty.setraw(0); print('raw' * 2); print([os.read(0, 1)[0] for _ in range(6)])"
    await hands.output(f'echo "{program}" > raw.py')
    await hands.keys(r"python3 raw.py\n", 0)
    await hands.see("rawraw")
    assert "[111, 107, 13, 13, 10, 255]" in (await hands.keys(r"ok\n\r\x0a\xff", FOREVER)).output


@pytest.mark.slow
@on_every_provider
async def test_a_long_paste_arrives_whole(hands):
    await hands.keys(r"echo $((6 * 7)); cat > pasted\n", 0)
    await hands.see("42")
    await hands.keys(f"semi; 'quoted' żółw{'.' * 900}\n" * 20 + r"\x04", FOREVER)
    assert await hands.output("uniq -c pasted") == f"     20 semi; 'quoted' żółw{'.' * 900}\n"


async def test_a_flood_leaves_the_terminal_usable(hands):
    assert "1000000\n" in (await hands.keys(r"seq 1000000\n", FOREVER)).output


@on_every_provider
async def test_an_exited_shell_is_reported_and_replaced(hands):
    assert "shell has exited" in (await hands.keys(r"exit\n", FOREVER)).status
    result = await hands.keys(r"echo $((6 * 7))\n", FOREVER)
    assert ("42\n" in result.output, "a new terminal" in result.status) == (True, True)
    assert (await hands.keys("")).status == "at the prompt"


async def test_a_killed_tmux_is_replaced_and_that_is_said(hands):
    assert (await hands.keys(r"answer=42\n")).status == "at the prompt"
    await hands.output("pkill -9 tmux")
    result = await hands.keys(r"echo is $answer.\n")
    assert ("is .\n" in result.output, "a new terminal" in result.status) == (True, True)


async def test_the_screen_keeps_its_colours_and_its_line_drawing(hands):
    await hands.output(r"printf '\e[?1049h\e[H\e[31m\e(0lq\e[1mqk\e(Blqk\e[44m  \e[0m\e[?25l' > art")
    await hands.keys(r"cat art; read\n", 0)
    await hands.see("┌──┐lqk")
    screen = (await hands.keys("", 0)).screen
    assert (screen.is_full_screen, screen.cursor) == (True, None)
    first, *_, last = grid(screen)[0][:9]
    assert (first.text, first.look.ink.red > 200, last.text, last.look.paper.blue > 150) == ("┌", True, " ", True)


@on_every_provider
async def test_keys_asked_for_twice_are_sent_once(hands):
    action, data = hands.action(), to_bytes(r"echo line >> n.txt\n")
    await hands.sandbox.keys(action, data, FOREVER)
    assert (await hands.sandbox.keys(action, data, FOREVER)).ending == "interrupted"
    assert await hands.output("cat n.txt") == "line\n"
