"""Makes docs/replay.png: a real run in a fresh sandbox, exported and photographed in Chromium.

The model's replies are scripted. Run it with `.venv/bin/python -m scripts.readme_picture`, after `scripts/test --all`.
"""

import asyncio
import shutil
import tempfile
from pathlib import Path

from playwright.async_api import async_playwright
from rich.console import Console

from bots.app.wiring import Wiring
from bots.console.chat import ConsoleChat
from bots.console.conversation import open_conversation
from core.settings.channels import Channels
from core.settings.environment import Settings
from tests.fakes.model import FakeModel, done, keys, run
from tests.support import ROOT, shared_variables

_SET_THE_SCENE = """!run apt-get update -qq && apt-get install -qq -y ncdu >/dev/null; mkdir -p /srv/app && cd /srv/app
for part in logs:900 uploads:240 database:130 releases:85 cache:40 static:12 config:1; do
  mkdir ${part%:*}; fallocate -l ${part#*:}M ${part%:*}/data
done; mv logs/data logs/debug.log"""
_REPLIES = [
    keys(r"ncdu --color dark /srv/app\n", 1, thought="Looking for what takes the room."),
    run("ls -sh /srv/app/logs && rm -r /srv/app/logs", thought="The logs are by far the largest."),
    done("One file, `/srv/app/logs/debug.log`, had grown to **900 MB**. I have removed it."),
]


async def record(home: Path) -> Path:
    async with FakeModel() as model:
        model.script(*_REPLIES)
        variables = {**shared_variables(), "SHELLHAND_HOME": str(home), "OPENAI_BASE_URL": model.url}
        wiring = Wiring(Settings.parse(variables), Channels.parse(""))
        async with wiring.desk(ConsoleChat(Console(), Console(), wiring.shared_files)) as desk:
            for lines in ([_SET_THE_SCENE], ["Why is the disk full? Free some space.", "!export"]):
                async with open_conversation(desk, "console:main", home) as conversation:
                    for line in lines:
                        await conversation.say(line)
                        await desk.until_idle(conversation.thread)
                        await conversation.answer("y")
                        await desk.until_idle(conversation.thread)
    shutil.rmtree(home / "sandboxes/console-main/egress")  # The sandbox then ends itself.
    return next(wiring.shared_files.glob("*/*.html"))


async def main() -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        page = await record(Path(home))
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
            tab = await browser.new_page(viewport={"width": 1500, "height": 600})
            await tab.goto(page.as_uri())
            await tab.screenshot(path=ROOT / "docs/replay.png", full_page=True)


asyncio.run(main())
