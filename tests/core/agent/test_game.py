"""A whole job through `keys` alone."""

import re
import shutil

import pytest

from tests.fakes.mirror import serve_as_the_hosts_mirror
from tests.fakes.model import done, keys
from tests.support import GAME_PACKAGES

ON_THE_HERO = r'(?s)Dlvl:.*char="@"'


def position(screen):
    return re.search(r"row=(\d+), col=(\d+), char=\"@\"", screen).groups()


def play(screens, mirror):
    """Yields the keys, and is sent the screens."""

    def until(sign, first, then=""):
        screen = yield keys(first, 0.5)
        for attempt in range(12):
            if re.search(sign, screen):
                return screen
            screen = yield keys(then, 0.3 * 1.6**attempt)  # Quick looks at a still screen would trip the loop guard.
        yield done(f"{sign} never came:\n{screen}")

    screens["missing"] = yield keys(r"nethack\n")
    yield keys(rf"echo 'deb [trusted=yes] {mirror.origin}/ ./' > /etc/apt/sources.list\n")
    screens["installing"] = yield keys(r"clear; sudo apt-get update && sudo apt-get install -y nethack-console\n", 0)
    screens["installed"] = yield from until(r"\[at the prompt\]", "")
    yield keys(r"echo 'SHELLERS=*' >> /etc/nethack/sysconf\n")  # Or the game refuses Ctrl+Z.
    yield from until("Shall I pick", r"clear; nethack -u Ada\n")
    screens["started"] = screen = yield from until(ON_THE_HERO, "a", then=r"\e")
    for direction in "hjklyubn":  # A wall may be in the way.
        screen = yield from until(ON_THE_HERO, direction, then=r"\e")
        if position(screen) != position(screens["started"]):
            break
    screens["moved"] = screen
    screens["suspended"] = yield keys(r"\x1a")
    yield from until(r"\[New\]", r"vim diary.txt\n")
    screens["editing"] = yield from until("INSERT", "iAda took one step.")
    screens["saved"] = yield keys(r"\e:wq\nclear; cat diary.txt\n")
    screens["resumed"] = yield from until(ON_THE_HERO, r"fg\n")
    yield done("Ada is waiting.")


@pytest.mark.slow
async def test_it_installs_nethack_plays_suspends_edits_and_resumes(converse, model, tmp_path, stack, monkeypatch):
    assert GAME_PACKAGES.exists(), "The game's packages are missing. scripts/test fetches them."
    mirror = await serve_as_the_hosts_mirror(shutil.copytree(GAME_PACKAGES, tmp_path / "debs"), stack, monkeypatch)
    script = play(screens := {}, mirror)
    model.script(*[lambda seen: script.send(seen.results[-1] if seen.results else None)] * 300)
    say = await converse('max_steps = 300\nask = "never"')
    assert (await say("Play nethack")).text == "Ada is waiting."

    assert "nethack: command not found" in screens["missing"]
    assert screens["installing"].endswith("[still running]")
    assert re.search(r"(?s)Setting up nethack-console.*~\[0\]\$ ▮", screens["installed"])
    assert position(screens["started"]) != position(screens["moved"]) == position(screens["resumed"])
    assert re.search(r"Stopped +nethack", screens["suspended"])
    assert screens["editing"].startswith("Ada took one step.▮\n~\n")
    assert screens["saved"].startswith("Ada took one step.\n")
    assert "Ada the " in screens["resumed"]
