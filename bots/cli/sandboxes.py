"""`shellhand sandboxes` lists, stops and removes the sandboxes that shellhand has made."""

import asyncio
import sys
from dataclasses import dataclass

import typer
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from bots.app.wiring import Wiring
from bots.cli.channel_names import channel_key
from bots.stderr import say
from core.errors import MissingExtraError, SandboxError, SettingsError
from sandboxes.providers.base import ManagedProvider, ProviderContext
from sandboxes.providers.identity import CONTAINER_KEY
from sandboxes.providers.registry import kind_of, provider_for


@dataclass(frozen=True)
class _FoundSandbox:
    channel: str
    provider: ManagedProvider
    is_running: bool


def run_list() -> None:
    table = asyncio.run(_build_table())
    Console(width=200).print(table if table.rows else "There are no sandboxes.")


def run_stop(names: list[str], *, every: bool) -> None:
    for sandbox in _select(names, every=every):
        asyncio.run(sandbox.provider.stop())
        say(f"Stopped the sandbox of {sandbox.channel}.")


def run_remove(names: list[str], *, every: bool, yes: bool) -> None:
    sandboxes = _select(names, every=every)
    if sandboxes and not yes:
        if not sys.stdin.isatty():
            raise SettingsError("Nothing was deleted, since there is no terminal to ask on. In a script, add --yes.")
        typer.confirm(f"Delete all files in {', '.join(sandbox.channel for sandbox in sandboxes)}?", abort=True)
    for sandbox in sandboxes:
        asyncio.run(sandbox.provider.remove())
        say(f"Removed the sandbox of {sandbox.channel}.")


async def _build_table() -> Table:
    table = Table("Channel", "Kind", "State", "Disk", box=None, pad_edge=False)
    for sandbox in await _find_all(Wiring.load()):
        state = "running" if sandbox.is_running else "stopped"
        used = await sandbox.provider.disk_use()
        table.add_row(sandbox.channel, sandbox.provider.name, state, "unknown" if used is None else decimal(used))
    return table


def _select(names: list[str], *, every: bool) -> list[_FoundSandbox]:
    """Returns the sandboxes of the named channels, or all sandboxes."""
    if every == bool(names):
        raise SettingsError(
            "Name a channel, such as console:main, or give --all. `shellhand sandboxes list` shows them."
        )
    channels = {channel_key(name) for name in names}
    sandboxes = asyncio.run(_find_all(Wiring.load()))
    selected = [sandbox for sandbox in sandboxes if every or sandbox.channel in channels]
    if missing := channels - {sandbox.channel for sandbox in selected}:
        raise SettingsError(
            f"shellhand has made no sandbox for {min(missing)!r}. `shellhand sandboxes list` shows them."
        )
    if not selected:
        say("There are no sandboxes.")
    return selected


async def _find_all(wiring: Wiring) -> list[_FoundSandbox]:
    """Looks for every kind, since a channel's setting may have changed after its sandbox was made."""

    def maker(channel: str, kind: str) -> ManagedProvider:
        provider = provider_for(ProviderContext(channel, wiring.channels, wiring.settings, report=say), kind)
        assert isinstance(provider, ManagedProvider)
        return provider

    if wiring.settings.database_url:
        async with wiring.core():  # Opening the core fetches the key that marks sandboxes as this bot's.
            pass
    in_use = {kind_of(rules, wiring.settings) for rules in wiring.channels.all.values()}
    has_had_containers = (wiring.settings.shellhand_home / CONTAINER_KEY).exists()
    found = []
    for kind in ("local", "docker", "kubernetes"):
        if kind != "local" and kind not in in_use and not has_had_containers:
            continue
        try:
            is_running_by_channel = await maker("console:main", kind).list_sandboxes()
        except (SandboxError, MissingExtraError) as error:
            if kind in in_use:
                say(f"The {kind} sandboxes are left out. {error}")
            continue
        for channel, is_running in sorted(is_running_by_channel.items()):
            found.append(_FoundSandbox(channel, maker(channel, kind), is_running))
    return found
