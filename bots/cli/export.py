"""`shellhand export`."""

import asyncio
import sys
from functools import partial
from pathlib import Path

from bots.app.wiring import Wiring
from bots.cli.channel_names import channel_key
from bots.console.streams import guard_streams
from bots.stderr import say
from core.errors import SettingsError, ShellhandError
from core.reports.export.thread import Format, export_thread
from core.settings.environment import Settings
from core.settings.user_files import private_file
from core.store.opening import open_database
from core.store.transaction import Transaction
from core.values import Thread, storable


def run_export(name: str, output: Path | None, form: Format | None) -> None:
    if not form:
        form = "cast" if output and output.suffix == ".cast" else "html"
    thread, data = asyncio.run(_export(Wiring.load().settings, storable(name), form))
    if str(output) == "-" or (not output and not sys.stdout.isatty()):
        guard_streams()
        print(data.decode(), end="", flush=True)
        return
    path = output or Path(f"thread-{thread.id}.{form}")
    try:
        if not path.exists():
            private_file(path)
        path.write_bytes(data)
    except OSError as error:
        raise ShellhandError(f"{path} can't be written: {error.strerror}. Name another file with -o.") from None
    say(f"Saved as {path}")


async def _export(settings: Settings, name: str, form: Format) -> tuple[Thread, bytes]:
    async with open_database(settings) as database:
        thread = await database.run(partial(_find_thread, name=name))
        if thread and (data := await export_thread(database, thread.main, form, settings.masker)):
            return thread.main, data
    raise SettingsError(
        f"There is no thread {name!r}. Give its id, which `shellhand log` shows, or a channel's key, such as "
        "console:main, for the latest thread there."
    )


def _find_thread(db: Transaction, name: str) -> Thread | None:
    return db.threads.by_id_or_ref(name) or db.threads.last_asked(channel_key(name))
