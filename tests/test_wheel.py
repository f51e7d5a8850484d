import subprocess
from functools import partial

import pytest

from tests.fakes.model import done, keys, run
from tests.support import ROOT

pytestmark = pytest.mark.slow

INSTALLED = ROOT / ".venv/wheel/tools/shellhand"  # By scripts/prepare-wheel.
DRAW = """
import sys
from core.values import Frame
from core.terminal import picture
print(picture.__file__, file=sys.stderr)
sys.stdout.buffer.write(picture.picture(Frame(ansi="a 漢 ✓", cursor=None, is_full_screen=True)))
"""


async def test_the_installed_command_does_the_main_job(shellhand, model, image, tmp_path):
    shellhand = partial(shellhand, installed=INSTALLED / "bin/shellhand")
    model.script(run("echo $((6 * 7))"), keys(r"echo $((6 * 9))\n", 20), done("It is 42."))
    program = await shellhand("ask", "what is it?")
    assert (program.status, program.stdout) == (0, "It is 42.\n"), program.stderr
    ran, typed = model.requests[-1].results
    assert ("42" in ran, "54" in typed) == (True, True)

    assert (await shellhand("export", "console:main", "-o", "thread.html")).status == 0
    assert "It is 42." in (tmp_path / "thread.html").read_text()


def test_it_draws_screens_with_nothing_from_the_checkout():
    drawn = subprocess.run([INSTALLED / "bin/python", "-c", DRAW], capture_output=True, check=True)
    assert drawn.stdout.startswith(b"\x89PNG")
    assert drawn.stderr.decode().startswith(str(INSTALLED))
