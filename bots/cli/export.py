"""`shellhand export`."""

import asyncio
import sys
from pathlib import Path

from bots.app.progress import say
from bots.app.wiring import Wiring
from bots.console.streams import guard_streams
from core.errors import SettingsError, ShellhandError
from core.reports.export import Format, export
from core.settings.environment import Settings
from core.settings.user_files import private_file
from core.store.database import opened
from core.store.threads import Threads
from core.values import Thread, storable


def run_export(name: str, output: Path | None, form: Format | None) -> None:
    form = form or ("cast" if output and output.suffix == ".cast" else "html")
    thread, data = asyncio.run(_export(Wiring.load().settings, storable(name), form))
    if str(output) == "-" or (not output and not sys.stdout.isatty()):
        guard_streams()
        print(data.decode(), end="", flush=True)
        return
    path = output or Path(f"thread-{thread.id}.{form}")
    try:
        (path if path.exists() else private_file(path)).write_bytes(data)
    except OSError as error:
        raise ShellhandError(f"{path} can't be written: {error.strerror}. Name another file with -o.") from None
    say(f"Saved as {path}")


async def _export(settings: Settings, name: str, form: Format) -> tuple[Thread, bytes]:
    async with opened(settings) as database:
        threads = Threads(database)
        thread = next((each.main for each in await threads.named(name)), None) or await threads.latest(
            name if ":" in name else f"console:{name}"
        )
        if thread and (data := export(thread, await threads.with_asides(thread), form, settings.masker)):
            return thread, data
    raise SettingsError(
        f"There is no thread {name!r}. Give its id, which `shellhand log` shows, or a channel's key, such as "
        "console:main, for the latest thread there."
    )
