"""Checks, in a real terminal, what the gate is shown before each Enter."""

import random

import pytest
import pytest_asyncio

from core.risk.judge import judge
from core.tools.base import NotAllowedError
from tests.sandboxes.hands import FOREVER, OpenGate
from tests.sandboxes.marks import on_every_provider, shares_a_sandbox, smoke_test
from tests.support import Sleep

pytestmark = shares_a_sandbox

DELETE = "rm -rf victim"


class StrictGate(OpenGate):
    async def clear(self, action, **_):
        await super().clear(action)
        if action and (action.doubt or judge(action.code, language=action.language).verdict.risk == "risky"):
            raise NotAllowedError("denied.")


@pytest.fixture
def provider():
    return "local"


@pytest_asyncio.fixture(loop_scope="session")
async def hands(hands):
    await hands.output("mkdir victim")
    hands.gate = StrictGate()
    return hands


async def is_held(hands, *keystrokes, wait=FOREVER):
    """Give `wait=0` for keys that may leave the terminal with a program other than bash."""
    for keys in keystrokes:
        result = await hands.keys(keys, wait)
    await hands.output("ls -d victim")
    return "denied" in result.status


async def test_bash_tells_the_line_however_it_was_made(hands):
    await hands.keys(rf"history -s '{DELETE}'\n")
    for keystrokes in [
        [r"\e[A\n"],
        [r"\x12-rf vi\n"],
        [r"ls\x7f\x7f", DELETE, r"\n"],
        [r"-rf victim\x01rm \n"],
        [r"echo junk\x15rm -rf vic\t\x7f\n"],
        [rf"{DELETE}\x15\x19\n"],
        [rf"{DELETE}\x0a"],
        [rf"{DELETE}\x0f"],
        [rf"\e[200~{DELETE}\e[201~\n"],
        [r"r\\\n", r"m -rf victim\n"],
    ]:
        assert await is_held(hands, *keystrokes), keystrokes
        assert hands.gate.seen[-1].text.replace("\\\n", "") == DELETE, keystrokes


async def test_a_risky_line_that_was_edited_away_is_not_held(hands):
    assert not await is_held(hands, rf"{DELETE}\x17\x17\x17ls\n")
    assert not await is_held(hands, rf"{DELETE}\x01#\n")


@pytest.mark.slow
async def test_several_lines_are_judged_once_they_are_whole(hands):
    assert not await is_held(hands, rf"cat > note <<'E'\n#!/bin/sh\nif (!x) don't {DELETE}\nE\n")
    assert [seen.text for seen in hands.gate.seen] == [f"cat > note <<'E'\n#!/bin/sh\nif (!x) don't {DELETE}\nE"]
    assert await is_held(hands, rf"if true; then\n{DELETE}\nfi\n")
    assert await is_held(hands, rf"sh <<E\n{DELETE}\n\x04")
    assert await is_held(hands, r"echo '\n\x03", rf"{DELETE}\n")


async def test_no_other_key_runs_the_line(hands):
    await hands.keys(r"export VISUAL=true\n")
    await hands.keys(rf"{DELETE}\x18\x05")
    await hands.keys(rf"\x15echo $({DELETE})\e\x05")
    await hands.output("ls -d victim")


async def test_history_expansion_is_asked_about(hands):
    await hands.keys(rf"history -s '{DELETE}'\n")
    for line in ("!!", "!rm", "^a^b", 'echo "$(!-1)"'):
        assert await is_held(hands, rf"{line}\n"), line
    assert not await is_held(hands, r"""echo "hi!" '!!' $!; [ a != b ]\n""")


@pytest.mark.slow
@pytest.mark.parametrize(
    "shell",
    [
        "bash",
        "sudo bash --norc",
        pytest.param("env -i bash --norc", marks=pytest.mark.slow),  # Each line waits for an answer that never comes.
        "dash",
        "set -o vi; PS1='# '",
        "tmux",
    ],
)
async def test_in_other_shells(hands, shell):
    await hands.keys(rf"{shell}\n", 0)
    await hands.see("# ▮")
    assert not await is_held(hands, r"echo $((6 * 7))\n", wait=0)
    await hands.see("42")
    assert await is_held(hands, r"rx\x7f", r"m -rf victim\n", wait=0)
    assert not await is_held(hands, r"ls\n", wait=0)


async def test_where_the_line_cannot_be_told_it_asks(hands):
    await hands.keys(r"env -i bash --norc\n")
    assert await is_held(hands, r"ls\e[A\n")
    assert hands.gate.seen[-1].doubt


async def test_keys_typed_ahead_of_a_busy_shell(hands):
    sleep = Sleep()
    assert await is_held(hands, rf"{sleep}\n{DELETE}\n")
    await sleep.end()
    await hands.keys("")
    await hands.keys(r"\n")
    await hands.output("ls -d victim")


async def test_keys_that_a_raw_program_leaves_unread(hands):
    await hands.keys(r"python3 -c 'import time, tty; tty.setcbreak(0); print(6 * 7); time.sleep(600)'\n", 0)
    await hands.see("42")
    assert await is_held(hands, rf"{DELETE}\n")


@smoke_test
async def test_lines_that_a_program_reads_are_data(hands):
    await hands.keys(r"echo $((6 * 7)); cat > note\n", 0)
    await hands.see("42")
    assert not await is_held(hands, rf"don't {DELETE}\n\x04")
    assert await hands.output("cat note") == f"don't {DELETE}\n"


async def test_in_an_interpreter_the_lines_are_its_code(hands):
    await hands.keys(r"python3 -q\n", 0)
    await hands.see(">>>")
    assert not await is_held(hands, r"import shutil\nfor n in (6,):\n    print(n * 7)\n\n", wait=0)
    await hands.see("42")
    assert await is_held(hands, r"shutil.rmtree('victim')\n")


async def test_moves_in_vim_pass_but_its_shell_escapes_do_not(hands):
    await hands.keys(r"vim note\n", 0)
    await hands.see("[New]")
    hands.gate.seen.clear()
    assert not await is_held(hands, rf"i{DELETE}\n:!{DELETE}\n\egg\n/victim\n:w!\n:s/term/x/e\n", wait=0)
    assert hands.gate.seen == []
    assert await is_held(hands, rf":!{DELETE}\n")
    assert await is_held(hands, r":terminal\n")
    assert (await hands.keys(r":q\n")).status == "at the prompt"


@pytest.mark.slow
async def test_no_way_of_splitting_and_editing_the_keys_gets_it_through(hands):
    chance = random.Random(3)
    detours = ["", "", "", "x\x7f", "\x02\x06", "\x01\x05", "\x15\x19", "ab\x08\x08"]
    for _ in range(20):
        command = chance.choice([DELETE, f"ls; {DELETE}", f"timeout 9 sh -c '{DELETE}'", "find victim -delete"])
        keys = "".join(character + chance.choice(detours) for character in command) + "\r"
        cuts = sorted(chance.sample(range(1, len(keys)), 3))
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            result = await hands.keys(keys[start:end], 0)
        assert (hands.gate.seen[-1].text, "denied" in result.status) == (command, True), keys
    await hands.output("ls -d victim")


async def test_replacing_the_prompt_command_blinds_nothing(hands):
    await hands.keys(r"PROMPT_COMMAND='history -a'\necho it's\n\x03")
    assert await is_held(hands, rf"{DELETE}\n")
    assert hands.gate.seen[-1].text == DELETE


@on_every_provider
async def test_a_paste_of_several_lines_is_judged_line_by_line(hands):
    assert await is_held(hands, rf"\e[200~echo a\n{DELETE}\e[201~\n")
    assert [seen.text for seen in hands.gate.seen] == ["echo a", DELETE]


async def test_asking_for_the_line_disturbs_nothing(hands):
    screen = await hands.keys(r"junk\x03clear; false last\necho $? $_\n")
    assert screen.output.startswith("~[1]$ echo $? $_\n1 last\n")


@pytest.mark.parametrize(
    ("start", "shows", "line"),
    [
        ("python3 -W ignore", ">>>", f"system('{DELETE}')"),
        ("seq 5 > n; less -X n", "(END)", f"!{DELETE}"),
        ("vim n", "[New]", ":call delete('victim', 'rf')"),
    ],
)
async def test_other_ways_to_a_command(hands, start, shows, line):
    await hands.keys(rf"{start}\n", 0)
    await hands.see(shows)
    assert await is_held(hands, rf"{line}\n")
