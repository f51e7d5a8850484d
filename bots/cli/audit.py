"""`shellhand log`."""

import asyncio
from collections import defaultdict
from datetime import datetime
from functools import partial
from itertools import groupby

from rich.console import Console
from rich.text import Text

from bots.app.wiring import Wiring
from bots.stderr import say
from core.errors import SettingsError
from core.events import Unreadable
from core.reports.audit import Entry, audit_trail, credential_entries
from core.settings.channels_file import CHANNEL_KEY
from core.settings.environment import Settings
from core.store.credential_uses import CredentialUse
from core.store.opening import open_database
from core.store.transaction import Transaction
from core.text.cutting import one_line
from core.text.escapes import reveal_invisible
from core.text.masking.content import masked
from core.values import Person, Thread

_COLOURS = {
    "read": "green",
    "write": "yellow",
    "risky": "bold red",
    "keys": "dim",
    "in": "cyan",
    "out": "magenta",
    "model": "blue",
    "auto": "blue",
    "web": "cyan",
}
_LABELS = {
    "message": "in",
    "file_in": "in",
    "file_out": "out",
    "model": "model",
    "standing": "auto",
    "browser": "web",
}


def run_log(channel: str | None, since: datetime | None, *, as_json: bool) -> None:
    if channel and not CHANNEL_KEY.fullmatch(channel):
        raise SettingsError("Name the channel by its key, such as slack:C0123ABCD or console:main.")
    settings = Wiring.load().settings
    trail = [masked(entry, settings.masker.hide) for entry in asyncio.run(_read(settings, channel, since))]
    if as_json:
        for entry in trail:
            print(entry.model_dump_json(by_alias=True))
    elif trail:
        _print_trail(trail)
    else:
        Console(stderr=True).print(f"Nothing has run in {channel or 'any channel'} {'since then' if since else 'yet'}.")


async def _read(settings: Settings, channel: str | None, since: datetime | None) -> list[Entry]:
    trail = []
    async with open_database(settings) as database:
        for thread in await database.run(lambda db: db.threads.all(channel, since)):
            trail += await database.run(partial(_read_thread, thread=thread))
        uses_by_thread = defaultdict(list)
        for use in await database.run(lambda db: db.credential_uses.all(channel, since)):
            uses_by_thread[use.thread_id].append(use)
        for uses in uses_by_thread.values():
            trail += await database.run(partial(_read_uses, uses=uses))
    return sorted((entry for entry in trail if not since or entry.at >= since), key=lambda entry: entry.at)


def _read_thread(db: Transaction, thread: Thread) -> list[Entry]:
    events = db.events.after(thread, 0)
    if damaged := [str(event.seq) for event in events if isinstance(event, Unreadable)]:
        say(f"Warning: thread {thread.id} has events that can't be read, and are left out: {', '.join(damaged)}.")
    return audit_trail(thread.main, events)


def _read_uses(db: Transaction, uses: list[CredentialUse]) -> list[Entry]:
    thread = db.threads.by_id(uses[0].thread_id)
    events = db.events.of_types([thread.id], ["message", "task_started"]) if thread else []
    return credential_entries(uses, thread.main if thread else None, events)


def _print_trail(trail: list[Entry]) -> None:
    console = Console(soft_wrap=True)
    tasks = groupby(trail, key=lambda entry: (entry.channel, entry.thread, entry.asked_by, entry.question))
    for (channel, thread, asked_by, question), entries in tasks:
        cause = f"{_name(asked_by)} asked: {_in_one_line(question)}" if question else "outside any task"
        heading = f"{channel} {thread}  {cause}"
        console.print(Text(reveal_invisible(heading), "bold"))
        for entry in entries:
            console.print(_line(entry))


def _line(entry: Entry) -> Text:
    label = _LABELS.get(entry.kind) or entry.risk or "keys"
    outcome = _outcome(entry)
    return Text.assemble(
        (f"  {entry.at.astimezone():%Y-%m-%d %H:%M:%S}  ", "dim"),
        (f"{label:5}", _COLOURS[label]),
        "  " + reveal_invisible(_subject(entry)).replace("\n", "\n" + " " * 30),
        (f"  [{reveal_invisible(outcome)}]" if outcome else "", "dim"),
    )


def _subject(entry: Entry) -> str:
    if entry.kind in ("model", "standing"):
        chooser = f"{_name(entry.sent_by)} chose: " if entry.sent_by else ""
        return chooser + _in_one_line(entry.text or "")
    if entry.kind == "browser":
        return f"{_name(entry.asked_by)} {entry.text}"
    if entry.credential:
        return f"{entry.command} (at {entry.host}, with the credential {entry.credential})"
    if not entry.sent_by:
        return entry.file or entry.command or "(a look at the screen)"
    if entry.kind == "message":
        return f"{_name(entry.sent_by)} wrote: {_in_one_line(entry.text or '')}"
    if entry.quoted_from:
        return f"{entry.quoted_from} sent {entry.file}, which came with a message of {_name(entry.sent_by)}"
    return f"{_name(entry.sent_by)} sent {entry.file}"


def _outcome(entry: Entry) -> str:
    if entry.kind in ("message", "model", "standing", "browser"):
        return ""
    if entry.kind == "file_in":
        return entry.status or "not saved"
    status = entry.status or ("running" if entry.ran else "not run")
    if entry.approval == "not needed":
        return status
    people = " and ".join(map(_name, entry.decided_by))
    decision = f"{entry.approval} by {people}" if people else entry.approval
    return f"{decision} in advance, {status}" if entry.is_standing else f"{decision}, {status}"


def _name(person: Person) -> str:
    return f"{person.name} ({person.id})"


def _in_one_line(text: str) -> str:
    return one_line(text, 200)
