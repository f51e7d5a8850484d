"""`shellhand doctor`: tries each part for real, and goes on after a failure."""

import asyncio
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.text import Text

from bots.app.logs import configure_console_logs
from bots.app.wiring import Wiring
from bots.cli.doctor_browser import address_warnings, check_addresses
from bots.cli.doctor_credentials import check_credential
from bots.cli.doctor_model import check_model, models_to_try
from bots.cli.doctor_tools import check_server, check_skills, skill_folders
from core.errors import SandboxError, ShellhandError
from core.ports.sandbox import ActionId, TaskId
from core.settings.channel_settings import ChannelSettings
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.settings.standing_checks import check_webhooks, unserved_channels
from core.store.engines import name_of
from core.store.sqlite_file import check_for_damage
from core.text.masking.masker import Masker
from core.text.wording import count
from sandboxes.client.pool import SandboxPool


class Report:
    def __init__(self) -> None:
        self._console = Console(soft_wrap=True)
        self.masker = Masker()
        self.failed = False

    @contextmanager
    def check(self, subject: str) -> Iterator[Callable[[str], None]]:
        try:
            yield lambda finding: self._print("✓", "green", subject, finding)
        except ShellhandError as error:
            self.failed = True
            for line in str(error).splitlines():
                self._print("✗", "red", subject, line)

    def skip(self, subject: str, text: str) -> None:
        self._print("-", "dim", subject, text)

    def warn(self, subject: str, text: str) -> None:
        self._print("!", "yellow", subject, text)

    def _print(self, mark: str, colour: str, subject: str, text: str) -> None:
        self._console.print(Text.assemble((f"{mark} ", colour), (f"{subject}: ", "bold"), self.masker.hide(text)))


def run_doctor() -> int:
    report = Report()
    wiring = None
    with report.check("Settings") as passed:
        wiring = Wiring.load()
        report.masker = wiring.settings.masker
        configure_console_logs(report.masker)
        passed(f"state is kept in {wiring.settings.shellhand_home}")
    if not wiring:
        return 2
    with report.check("Database") as passed:
        passed(asyncio.run(_check_database(wiring)))
    if not report.failed and wiring.has_workers:
        with report.check("Workers") as passed:
            passed(asyncio.run(_check_workers(wiring)))
    for label in models_to_try(wiring):
        with report.check(f"Model ({label})" if label else "Model") as passed:
            passed(asyncio.run(check_model(wiring, label)))
    for label, channel in _sandboxes_to_try(wiring.channels).items():
        with report.check(f"Sandbox ({label})") as passed:
            warnings = wiring.check_sandboxes({"note": wiring.channels[channel]})
            if wiring.is_local(wiring.channels[channel]):
                wiring.prepare_image()
            passed("; ".join([asyncio.run(_check_sandbox(wiring, channel)), *warnings]))
    for label in wiring.channels.named.credentials:
        with report.check(f"Credential ({label})") as passed:
            passed(asyncio.run(check_credential(wiring, label)))
    for label in wiring.channels.named.mcp:
        with report.check(f"MCP server ({label})") as passed:
            passed(asyncio.run(check_server(wiring, label)))
    for folders, title in skill_folders(wiring.channels).items():
        with report.check(f"Skills ({title})") as passed:
            passed(check_skills(folders))
    if wiring.channels.named.channels:
        with report.check("Standing work") as passed:
            passed(_check_standing_work(wiring))
    _check_links(report, wiring.settings)
    platforms = {platform.name: platform for platform in wiring.platforms()}
    for name in ("Slack", "Discord"):
        if name not in platforms:
            report.skip(name, f"not set up. `shellhand setup {name.lower()}` does that")
            continue
        with report.check(name) as passed:
            passed(asyncio.run(platforms[name].check()))
        rules = wiring.channels[f"{name.lower()}:*"]
        for setting, ids in (("users", rules.users), ("approvers", rules.approvers)):
            if ids == ():
                report.warn(name, f"`{setting}` has nobody from {name}, but for channels with a list of their own")
    return int(report.failed)


def _check_links(report: Report, settings: Settings) -> None:
    addresses = settings.browser_addresses
    if settings.port and addresses:
        with report.check("Links") as passed:
            passed(asyncio.run(check_addresses(addresses, settings.port)))
        for warning in address_warnings(addresses):
            report.warn("Links", warning)
    elif settings.shellhand_public_url or settings.shellhand_preview_url:
        report.warn("Links", "a public address is set, but PORT is not, so !terminal and !preview are off")


async def _check_database(wiring: Wiring) -> str:
    async with wiring.core() as core:
        if not wiring.has_workers:
            check_for_damage(Path(name_of(core.database.url)))
        await core.database.run(lambda db: db.facts.check_writable())
        return "opens, and is up to date"


async def _check_workers(wiring: Wiring) -> str:
    from core.dispatch.peers import PostgresCatchUp  # These need the `postgres` extra.
    from core.dispatch.queue import count_workers

    async with wiring.core() as core:
        if workers := await core.database.run(count_workers):
            return f"{count(workers, 'worker')} running"
        catch_up = PostgresCatchUp(core.database)
        is_serving = any([await catch_up.is_caught_up(platform.name.lower()) for platform in wiring.platforms()])
    if is_serving:
        raise ShellhandError("no worker is running, so tasks wait. Start one with `shellhand worker`")
    return "no worker is running yet. `serve` needs a `shellhand worker` beside it"


def _check_standing_work(wiring: Wiring) -> str:
    named, settings = wiring.channels.named, wiring.settings
    check_webhooks(named, settings, settings.variables)
    if unserved := unserved_channels(named, settings):
        raise ShellhandError(f"{unserved[0]} has a schedule or a trigger, but no token is set for its platform.")
    found = f"{count(len(named.schedules), 'schedule')} and {count(len(named.triggers), 'trigger')} in the settings"
    return f"{found}; webhooks go to {settings.public_url}hooks/NAME" if named.webhook_variables else found


def _sandboxes_to_try(channels: Channels) -> dict[str, str]:
    """Returns a channel for each label: one that uses the default sandbox, and each that has another."""
    named = {key: key for key, channel in channels.all.items() if _place(channel) != _place(channels.defaults)}
    return {"default": "console:doctor" if "console:main" in named else "console:main", **named}


def _place(channel: ChannelSettings) -> tuple[object, ...]:
    return channel.sandbox, channel.ssh_key, channel.known_hosts, channel.image


async def _check_sandbox(wiring: Wiring, channel: str) -> str:
    pool = SandboxPool(wiring.settings, wiring.channels)
    try:
        sandbox = pool.get(channel)
        result = await sandbox.run(ActionId(TaskId("doctor", secrets.randbits(48)), 0), "tmux -V", timeout=10)
    finally:
        await pool.close()
    if result.status != 0:
        raise SandboxError(f"{sandbox.name} could not run tmux: {result.head.strip() or result.ending}")
    return f"{sandbox.name} runs commands"
