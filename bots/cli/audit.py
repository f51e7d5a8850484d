"""`shellhand log`."""

import asyncio
from functools import partial
from itertools import groupby

from rich.console import Console
from rich.text import Text

from bots.app.wiring import Wiring
from core.errors import SettingsError
from core.reports.audit import Entry, audit_trail
from core.settings.channels_file import CHANNEL_KEY
from core.settings.environment import Settings
from core.store.opening import open_database
from core.store.transaction import Transaction
from core.text.cutting import clip
from core.text.escapes import reveal_invisible
from core.text.masking.content import masked
from core.values import Thread

_COLOURS = {"read": "green", "write": "yellow", "risky": "bold red", None: "dim"}


def run_log(channel: str | None, *, as_json: bool) -> None:
    if channel and not CHANNEL_KEY.fullmatch(channel):
        raise SettingsError("Name the channel by its key, such as slack:C0123ABCD or console:main.")
    settings = Wiring.load().settings
    trail = [masked(entry, settings.masker.hide) for entry in asyncio.run(_read(settings, channel))]
    if as_json:
        for entry in trail:
            print(entry.model_dump_json(by_alias=True))
    elif trail:
        _print_trail(trail)
    else:
        Console(stderr=True).print(f"Nothing has run in {channel or 'any channel'} yet.")


async def _read(settings: Settings, channel: str | None) -> list[Entry]:
    trail = []
    async with open_database(settings) as database:
        for thread in await database.run(lambda db: db.threads.all(channel)):
            trail += await database.run(partial(_read_thread, thread=thread))
    return sorted(trail, key=lambda entry: entry.at)


def _read_thread(db: Transaction, thread: Thread) -> list[Entry]:
    return audit_trail(thread.main, db.events.after(thread, 0))


def _print_trail(trail: list[Entry]) -> None:
    console = Console(soft_wrap=True)
    tasks = groupby(trail, key=lambda entry: (entry.channel, entry.thread, entry.asked_by, entry.question))
    for (channel, thread, asked_by, question), entries in tasks:
        asker = f"{reveal_invisible(asked_by.name)} ({asked_by.id})"
        shown = reveal_invisible(clip(" ".join(question.split()), 200))
        console.print(Text(f"{channel} {thread}  {asker} asked: {shown}", "bold"))
        for entry in entries:
            console.print(_line(entry))


def _line(entry: Entry) -> Text:
    return Text.assemble(
        (f"  {entry.at.astimezone():%Y-%m-%d %H:%M:%S}  ", "dim"),
        (f"{entry.risk or 'keys':5}", _COLOURS[entry.risk]),
        "  " + reveal_invisible(entry.command).replace("\n", "\n" + " " * 30),
        (f"  [{reveal_invisible(_outcome(entry))}]", "dim"),
    )


def _outcome(entry: Entry) -> str:
    status = entry.status or ("running" if entry.ran else "not run")
    if entry.approval == "not needed":
        return status
    people = " and ".join(f"{person.name} ({person.id})" for person in entry.decided_by)
    decision = f"{entry.approval} by {people}" if people else entry.approval
    return f"{decision}, {status}"
