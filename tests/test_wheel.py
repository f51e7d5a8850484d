import re
import subprocess
from functools import partial

import aiohttp
import pytest
from yarl import URL

from tests.fakes.model import done, keys, run
from tests.support import ROOT

pytestmark = pytest.mark.slow

DRAW = """
import sys
from core.values import Frame
from core.terminal import picture
print(picture.__file__, file=sys.stderr)
sys.stdout.buffer.write(picture.picture(Frame(ansi="a 漢 ✓", cursor=None, is_full_screen=True)))
"""


@pytest.fixture(params=["wheel", "git"])
def installed(request):
    return ROOT / ".venv" / request.param / "tools/shellhand"  # By scripts/prepare-wheel.


async def test_the_installed_command_does_the_main_job(installed, shellhand, model, image, tmp_path):
    shellhand = partial(shellhand, installed=installed / "bin/shellhand")
    model.script(run("echo $((6 * 7))"), keys(r"echo $((6 * 9))\n", 20), done("It is 42."))
    program = await shellhand("ask", "what is it?")
    assert (program.status, program.stdout) == (0, "It is 42.\n"), program.stderr
    ran, typed = model.requests[-1].results
    assert ("42" in ran, "54" in typed) == (True, True)

    assert (await shellhand("export", "console:main", "-o", "thread.html")).status == 0
    assert "It is 42." in (tmp_path / "thread.html").read_text()


def test_it_draws_screens_with_nothing_from_the_checkout(installed):
    drawn = subprocess.run([installed / "bin/python", "-c", DRAW], capture_output=True, check=True)
    assert drawn.stdout.startswith(b"\x89PNG")
    assert drawn.stderr.decode().startswith(str(installed))


async def test_serve_answers_and_shows_the_terminal(installed, launch, slack, model, image, watch):
    await (await launch("serve", installed=installed / "bin/shellhand")).ready()
    model.script(run("echo $((6 * 7))"), done("It is 42."))
    await slack.reply(await slack.ask("what is it?"), "It is 42.")
    assert "42" in model.requests[-1].results[0]

    link = await slack.link("!terminal")
    assert await types_of_files(URL(link)) == {"text/html", "text/css", "text/javascript"}
    page = await watch(link)
    await page.take_keyboard()
    await page.send("typed", "echo $((6 * 9))th\r")
    await page.shows("54th")


async def types_of_files(url):
    """Fetches a page, the files that it names and those that they import. Returns their content types."""
    async with aiohttp.request("GET", url, raise_for_status=True) as response:
        types, text = {response.content_type}, await response.text()
    for name in re.findall(r'(?:href=|src=|from )"(\S+\.(?:css|js))"', text):
        types |= await types_of_files(url.join(URL(name)))
    return types
