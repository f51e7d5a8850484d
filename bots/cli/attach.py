"""`shellhand attach`."""

import asyncio
import shutil
import sys

from bots.app.logs import configure_console_logs
from bots.app.wiring import Wiring
from bots.cli.channel_names import channel_key
from bots.console.attach import Viewer
from bots.stderr import say
from core.errors import SettingsError
from core.terminal.cells import COLUMNS, ROWS


def run_attach(name: str, *, read_only: bool) -> None:
    wiring = Wiring.load()
    configure_console_logs(wiring.settings.masker)
    asyncio.run(_attach(wiring, channel_key(name), read_only))


async def _attach(wiring: Wiring, channel: str, read_only: bool) -> None:
    async with wiring.core() as core:
        threads = await core.database.run(lambda db: db.threads.all())
        known = sorted({thread.channel for thread in threads})
        if channel not in known:
            hint = f"These have: {', '.join(known)}." if known else "Ask it something there first."
            raise SettingsError(f"shellhand has not been used in a channel {channel!r}. {hint}")
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise SettingsError("attach needs a terminal. Over SSH, use `ssh -t`.")
        mode = ", read-only" if read_only else ""
        say(f"Joining the terminal of {channel}{mode}. Ctrl+] leaves it.")
        size = shutil.get_terminal_size()
        if size.columns < COLUMNS or size.lines < ROWS:
            say(f"It is {COLUMNS}×{ROWS}. This window is smaller, so it shows the part around the cursor.")
        say(await Viewer(channel, core.sandboxes.get(channel), core.logs, read_only).run())
