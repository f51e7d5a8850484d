from hypothesis import given
from hypothesis import strategies as st

from core.risk.judge import judge
from core.risk.typed import TerminalLine, submitted_by
from tests.core.risk.test_judge import CASES

RISKY = [command for risk, command in CASES if risk == "risky" and "\n" not in command]
DETOURS = ["", "", "", "x\x7f", "xy\b\b", "\t", "\x1b[A", "\x01", "\x16"]


@given(st.sampled_from(RISKY), st.data(), st.sampled_from(["junk\x15", "a b\x17\x17", "\t\x03", ""]), st.booleans())
def test_in_a_shell_that_cannot_be_asked_no_keystrokes_lower_the_class(command, data, start, is_read):
    keys = start + "".join(character + data.draw(st.sampled_from(DETOURS[:5])) for character in command)
    keys += data.draw(st.sampled_from(DETOURS))
    line = TerminalLine("lines" if is_read else "nobody", ["dash"], "/", text=keys, shown=f"$ {command}")
    action = submitted_by(line, b"\r")
    assert action.doubt or judge(action.text).verdict.risk == "risky"


def test_keys_that_the_screen_does_not_bear_out_are_doubted():
    assert submitted_by(TerminalLine("keys", ["ssh", "host"], "/", text="qrm -rf x", shown="$ rm -rf x"), b"\r").doubt


def test_a_game_or_a_program_of_an_interpreter_gets_no_card():
    for program in (["nethack"], ["python3", "game.py"]):
        assert (
            submitted_by(
                TerminalLine("keys", program, "/", text="rm -rf x", shown="!rm -rf x", on_last_row=True), b"\r"
            )
            is None
        )
