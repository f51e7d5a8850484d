"""Lines that are typed at the prompts of Python, its debugger and IPython."""

import pytest

from core.risk.judge import judge
from core.risk.typed import TerminalLine, submitted_by

WIPE = "shutil.rmtree(a)"


def risk_of(prompt, text):
    submission = submitted_by(TerminalLine("keys", ["python3"], "/", text=text, shown=f"{prompt} {text}"), b"\r")
    assert submission.text == text
    assert not submission.doubt
    return judge(submission.code, language=submission.language).verdict.risk


HARMLESS = {
    "(Pdb)": [
        *("p todos", "pp locals()", "b 7", "b app/a-b.py:7, x > 1", "tbreak f", "l 1, 20", "until 9", "break", "n"),
        *("continue", "return", "condition 1 x", "display x", "whatis x", "!x = 1", "p x;; n", "p $_retval", "h b"),
        *("cl 1 2", "up 2", "alias pi p x", "run --fast"),
    ],
    "((Pdb))": ["p x"],
    "ipdb>": ["pinfo x", "x?"],
    ">>>": ["def f(x):", "@cache", "match x:"],
    "...": ["  else:", "  elif x:", "  except A as b:", "  case [1, b]:", "  else: print(1)"],
    "In [1]:": ["df.head?", "%timeit -n 10 f(1)", "%who", "!ls", "%pip list", "cd src", "%run app.py"],
}
RISKY = {
    "(Pdb)": [
        *(f"{start}{WIPE}" for start in ("", "p ", "pp ", "!", "b 7, ", "b ", "condition 1 ", "display ", "debug ")),
        *(f"{start}{WIPE}" for start in ("n;; p ", "c = ", "alias x p ", "source ", "l ", "r and ", "a; ")),
        "s .unlink()",
    ],
    ">>>": ["p todos", f"for a in {WIPE}:"],
    "...": [f"  else: {WIPE}", f"  except {WIPE}:"],
    "In [1]:": ["!rm -rf a", f"%time {WIPE}", "%sx reboot", "rm -rf a", "%rerun", "!echo {a}", f"{WIPE} # ?"],
}


@pytest.mark.parametrize(("prompt", "text"), [(prompt, text) for prompt in HARMLESS for text in HARMLESS[prompt]])
def test_a_harmless_line(prompt, text):
    assert risk_of(prompt, text) != "risky"


@pytest.mark.parametrize(("prompt", "text"), [(prompt, text) for prompt in RISKY for text in RISKY[prompt]])
def test_a_risky_line(prompt, text):
    assert risk_of(prompt, text) == "risky"
