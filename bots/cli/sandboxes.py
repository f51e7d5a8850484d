"""`shellhand sandboxes`."""

import asyncio
import sys

import typer
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from bots.app.progress import say
from bots.app.wiring import Wiring
from core.errors import SandboxError, SettingsError
from sandboxes.providers.base import Maker, Site
from sandboxes.providers.identity import KEY
from sandboxes.providers.registry import kind_of, provider_for

Found = list[tuple[str, Maker, bool]]  # Each with its channel, and whether it is running.


def run_list() -> None:
    async def table() -> Table | None:
        rows = Table("Channel", "Kind", "State", "Disk", box=None, pad_edge=False)
        for channel, sandbox, is_running in await _find(Wiring.load()):
            used = await sandbox.disk_use()
            rows.add_row(
                channel,
                sandbox.name,
                "running" if is_running else "stopped",
                decimal(used) if used is not None else "unknown",
            )
        return rows if rows.rows else None

    Console(width=200).print(asyncio.run(table()) or "There are no sandboxes.")


def run_stop_or_remove(names: list[str], *, every: bool, remove: bool, yes: bool) -> None:
    if every == bool(names):
        raise SettingsError(
            "Name a channel, such as console:main, or give --all. `shellhand sandboxes list` shows them."
        )
    channels = {name if ":" in name else f"console:{name}" for name in names}
    found = [each for each in asyncio.run(_find(Wiring.load())) if every or each[0] in channels]
    if missing := channels - {channel for channel, _, _ in found}:
        raise SettingsError(
            f"shellhand has made no sandbox for {min(missing)!r}. `shellhand sandboxes list` shows them."
        )
    if not found:
        say("There are no sandboxes.")
    if remove and found and not yes:
        if not sys.stdin.isatty():
            raise SettingsError("Nothing was deleted, since there is no terminal to ask on. In a script, add --yes.")
        typer.confirm(f"Delete all files in {', '.join(channel for channel, _, _ in found)}?", abort=True)
    for channel, sandbox, _ in found:
        asyncio.run(sandbox.remove() if remove else sandbox.stop())
        say(f"{'Removed' if remove else 'Stopped'} the sandbox of {channel}.")


async def _find(wiring: Wiring) -> Found:
    """Of every kind, since a channel's setting may have changed after its sandbox was made."""

    def maker(channel: str, kind: str) -> Maker:
        provider = provider_for(Site(channel, wiring.channels, wiring.settings, report=say), kind)
        assert isinstance(provider, Maker)
        return provider

    if wiring.settings.database_url:
        async with wiring.core():  # That fetches what marks the sandboxes as this bot's.
            pass
    in_use = {kind_of(rules, wiring.settings) for rules in wiring.channels.all.values()}
    has_had_containers = (wiring.settings.shellhand_home / KEY).exists()
    found: Found = []
    for kind in ("local", "docker", "kubernetes"):
        try:
            siblings = (
                await maker("console:main", kind).siblings() if kind in {"local", *in_use} or has_had_containers else {}
            )
        except (SandboxError, ImportError) as error:
            if kind in in_use:
                say(f"The {kind} sandboxes are left out. {error}")
        else:
            found += [(channel, maker(channel, kind), is_running) for channel, is_running in sorted(siblings.items())]
    return found
