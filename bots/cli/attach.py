"""`shellhand attach`."""

import asyncio
import shutil
import sys

from bots.app.logs import configure_console_logs
from bots.app.progress import say
from bots.app.wiring import Wiring
from bots.console.attach import Viewer
from core.errors import SettingsError
from core.store.threads import Threads
from core.terminal.cells import COLUMNS, ROWS


def run_attach(name: str, *, read_only: bool) -> None:
    wiring, channel = Wiring.load(), name if ":" in name else f"console:{name}"
    configure_console_logs(wiring.settings.masker)

    async def attach() -> None:
        async with wiring.core() as core:
            threads = Threads(core.database)
            if channel not in (known := sorted({thread.channel for thread in await threads.all(None)})):
                hint = f"These have: {', '.join(known)}." if known else "Ask it something there first."
                raise SettingsError(f"shellhand has not been used in a channel {channel!r}. {hint}")
            if not (sys.stdin.isatty() and sys.stdout.isatty()):
                raise SettingsError("attach needs a terminal. Over SSH, use `ssh -t`.")
            say(f"Joining the terminal of {channel}{', read-only' if read_only else ''}. Ctrl+] leaves it.")
            if (size := shutil.get_terminal_size()).columns < COLUMNS or size.lines < ROWS:
                say(f"It is {COLUMNS}×{ROWS}. This window is smaller, so it shows the part around the cursor.")
            say(await Viewer(channel, core.sandboxes.get(channel), threads, read_only).run())

    asyncio.run(attach())
