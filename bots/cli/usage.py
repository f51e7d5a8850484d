"""`shellhand usage`."""

import asyncio
import json
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import datetime

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from bots.app.wiring import Wiring
from bots.stderr import say
from core.errors import ShellhandError
from core.reports.spending import dollars_in_words
from core.store.ledger import Grouping, Total
from core.store.opening import open_database
from core.text.escapes import reveal_invisible
from core.values import CONSOLE

_NAMING_SECONDS = 10


def run_usage(by: Grouping, since: datetime | None, *, as_json: bool) -> None:
    totals = asyncio.run(_read(Wiring.load(), by, since))
    if as_json:
        for total in totals:
            print(json.dumps(asdict(total)))
    elif totals:
        Console(width=200).print(_table(by, totals))
    else:
        say("No model was asked in that time." if since else "No model has been asked yet.")


async def _read(wiring: Wiring, by: Grouping, since: datetime | None) -> list[Total]:
    async with open_database(wiring.settings) as database:
        totals = await database.run(lambda db: db.ledger.totals(by, since))
    names = await _channel_names(wiring, [total.key for total in totals]) if by == "channel" else {}
    return [replace(total, name=names.get(total.key) or total.name) for total in totals]


async def _channel_names(wiring: Wiring, channels: list[str]) -> dict[str, str | None]:
    """Only the platforms know them. The figures are worth having without."""
    names = {}
    for platform in {channel.partition(":")[0] for channel in channels} - {CONSOLE}:
        with suppress(ShellhandError, TimeoutError):
            async with asyncio.timeout(_NAMING_SECONDS), wiring.open_rooms(platform) as rooms:
                for channel in channels:
                    if channel.startswith(f"{platform}:"):
                        names[channel] = await rooms.name_of(channel)
    return names


def _table(by: Grouping, totals: list[Total]) -> Table:
    amounts = [Column(title, justify="right") for title in ("Tasks", "Tokens", "Cost")]
    table = Table(by.capitalize(), *amounts, box=None, pad_edge=False)
    for total in totals:
        label = total.key if total.name == total.key else f"{total.name} ({total.key})"
        table.add_row(
            Text(reveal_invisible(label or "(not recorded)")),
            f"{total.tasks:,}",
            f"{total.tokens:,}",
            _money(total.cost),
        )
    tokens = sum(total.tokens for total in totals)
    table.add_row("In all", "", f"{tokens:,}", _money(sum(total.cost for total in totals)), style="bold")
    return table


def _money(dollars: float) -> str:
    return dollars_in_words(dollars) if dollars else "no price"
