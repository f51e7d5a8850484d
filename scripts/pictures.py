"""Makes the manual's pictures from a real run in a fresh sandbox. The model's replies and the people are scripted.

Run it with `.venv/bin/python -m scripts.pictures`, after `scripts/test --all`. Emoji need fonts-noto-color-emoji.
"""

import asyncio
import shutil
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import jinja2
from playwright.async_api import Browser, async_playwright, expect

from bots.app.serve import serving
from bots.app.wiring import Wiring
from core.settings.channels import Channels
from core.settings.environment import Settings
from tests.fakes.model import FakeModel, Held, done, keys, run
from tests.fakes.slack import USERS, FakeSlack
from tests.support import ROOT, free_port, shared_variables

DOCS = ROOT / "docs"
YES = "white_check_mark"
FILL_THE_DISK = """!run mkdir -p /srv/shop/{logs/debug,uploads,releases}; cd /srv/shop
for day in 1 2 3; do fallocate -l 300M logs/debug/app.$day.log; done
fallocate -l 240M uploads/photos.tar; fallocate -l 85M releases/v41.tar
printf '# The settings of the shop.\\n\\n[server]\\nport = 8000\\nworkers = 4\\n\\n' > shop.ini
printf '[logging]\\nlevel = debug\\n' >> shop.ini"""


async def draw_thread(slack: FakeSlack, model: FakeModel, browser: Browser) -> None:
    model.script(
        run("du -sh /srv/shop/*/", thought="Looking for what takes the room."),
        run("grep -A1 logging /srv/shop/shop.ini", thought="The logs are most of it. Why so many?"),
        run("rm -r /srv/shop/logs/debug"),
        done("The shop logs at level `debug`, and those logs had grown to **900 MB**. I have removed them."),
    )
    question = await slack.ask("why is the disk full? Free some space.")
    await slack.react(await slack.card(question), YES, "UBOB")
    await slack.outcome(question)
    template = jinja2.Environment(autoescape=True).from_string(Path(__file__).with_name("thread.html").read_text())
    tab = await browser.new_page(viewport={"width": 1160, "height": 100}, device_scale_factor=1.5)
    await tab.set_content(template.render(messages=[question, *slack.replies(question)], users=USERS))
    await tab.screenshot(path=DOCS / "thread.png", full_page=True)


async def draw_terminal_and_export(slack: FakeSlack, model: FakeModel, browser: Browser) -> None:
    watcher, typist = [await browser.new_page(viewport={"width": 1300, "height": 640}) for _ in range(2)]
    await watcher.goto(await slack.link("!terminal", user="UBOB"))
    await typist.goto(await slack.link("!terminal"))
    model.script(
        run("grep -rn level /srv/shop/*.ini", thought="Finding the setting."),
        keys(r"vim -c 'syntax on' -c 'set number' /srv/shop/shop.ini\n", 1, thought="Opening it for you."),
        held := Held(keys("", 1, thought="Looking at what you have changed.")),
        done("The level is now `warning`."),
    )
    question = await slack.ask("open the log settings, so that I can change them")
    await held.asked.wait()
    await typist.get_by_role("button", name="Take the keyboard").click()
    await expect(typist.get_by_role("button", name="Hand back")).to_be_visible()
    await typist.keyboard.type("G$ciwwarning")
    await expect(typist.locator("#screen")).to_contain_text("warning")
    await typist.screenshot(path=DOCS / "terminal.png")

    await typist.keyboard.press("Escape")
    await typist.keyboard.type(":w\n")
    await typist.get_by_role("button", name="Hand back").click()
    held.release.set()
    await slack.outcome(question)
    pictures = len(await slack.files(question))
    await slack.say("!export", thread=question)
    *_, (_, page) = await slack.files(question, count=pictures + 1)
    await watcher.goto("about:blank")
    await watcher.set_content(page.decode())
    await watcher.screenshot(path=DOCS / "replay.png")


async def main() -> None:
    async with AsyncExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        stack.callback(shutil.rmtree, home / "sandboxes/slack-C1/egress")  # The sandbox then ends itself.
        slack, model = [await stack.enter_async_context(fake) for fake in (FakeSlack(), FakeModel())]
        variables = {"SHELLHAND_HOME": str(home), "OPENAI_BASE_URL": model.url, "PORT": str(free_port())}
        settings = Settings.parse(shared_variables() | slack.variables | variables)
        await stack.enter_async_context(serving(Wiring(settings, Channels.parse(""))))
        playwright = await stack.enter_async_context(async_playwright())
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        await slack.outcome(await slack.say(FILL_THE_DISK))
        await draw_thread(slack, model, browser)
        await draw_terminal_and_export(slack, model, browser)


asyncio.run(main())
