"""`shellhand log`."""

import asyncio

from rich.console import Console
from rich.text import Text

from bots.app.wiring import Wiring
from core.errors import SettingsError
from core.reports.audit import Entry, entries
from core.settings.channels_file import CHANNEL_KEY
from core.settings.environment import Settings
from core.store.database import opened
from core.store.threads import Threads
from core.text.cutting import clip
from core.text.escapes import reveal_invisible
from core.text.masking.content import masked
from core.thread.log import Log

_COLOURS = {"read": "green", "write": "yellow", "risky": "bold red", None: "dim"}


def run_log(channel: str | None, *, as_json: bool) -> None:
    if channel and not CHANNEL_KEY.fullmatch(channel):
        raise SettingsError("Name the channel by its key, such as slack:C0123ABCD or console:main.")
    settings = Wiring.load().settings
    trail = [masked(entry, settings.masker.hide) for entry in asyncio.run(_read(settings, channel))]
    if as_json:
        for entry in trail:
            print(entry.model_dump_json(by_alias=True))
        return
    console, heading = Console(soft_wrap=True), None
    for entry in trail:
        if heading != (heading := (entry.channel, entry.thread, entry.asked_by, entry.question)):
            question = reveal_invisible(clip(" ".join(entry.question.split()), 200))
            asker = f"{reveal_invisible(entry.asked_by.name)} ({entry.asked_by.id})"
            console.print(Text(f"{entry.channel} {entry.thread}  {asker} asked: {question}", "bold"))
        console.print(_line(entry))
    if not trail:
        Console(stderr=True).print(f"Nothing has run in {channel or 'any channel'} yet.")


async def _read(settings: Settings, channel: str | None) -> list[Entry]:
    async with opened(settings) as database:
        threads, trail = Threads(database), []
        for thread in await threads.all(channel):
            trail += entries(thread.main, (await Log.load(threads, thread)).events)
    return sorted(trail, key=lambda entry: entry.at)


def _line(entry: Entry) -> Text:
    people = " and ".join(f"{person.name} ({person.id})" for person in entry.decided_by)
    decision = "" if entry.approval == "not needed" else entry.approval + (f" by {people}" if people else "")
    outcome = ", ".join(filter(None, [decision, entry.status or ("running" if entry.ran else "not run")]))
    return Text.assemble(
        (f"  {entry.at.astimezone():%Y-%m-%d %H:%M:%S}  ", "dim"),
        (f"{entry.risk or 'keys':5}", _COLOURS[entry.risk]),
        "  " + reveal_invisible(entry.command).replace("\n", "\n" + " " * 30),
        (f"  [{reveal_invisible(outcome)}]", "dim"),
    )
