"""`shellhand sandboxes export` and `import` move one channel's home folder as a `.tar.gz` file."""

import asyncio
import os
from pathlib import Path
from tempfile import NamedTemporaryFile

from bots.app.logs import configure_console_logs
from bots.app.wiring import Wiring
from bots.cli.channel_names import channel_key
from bots.console.chat import this_user
from bots.stderr import say
from core.errors import SandboxError, SettingsError
from core.events import Intervened, Intervention
from core.settings.channels_file import CHANNEL_KEY
from core.text.escapes import escape_controls
from core.text.wording import count, listed
from core.thread.interventions import announce
from sandboxes.providers.base import ManagedProvider

_MAX_NAMED = 10


def run_export(name: str, file: Path, *, yes: bool) -> None:
    if file.exists() and not yes:
        raise SettingsError(f"{file} exists. Name another file, or add --yes to replace it.")
    try:
        asyncio.run(_export(_load(), _channel(name), file))
    except OSError as error:
        raise SettingsError(f"{file} can't be written: {error.strerror}.") from None


def run_import(name: str, file: Path, *, yes: bool) -> None:
    try:
        asyncio.run(_import(_load(), _channel(name), file, overwrites=yes))
    except OSError as error:
        raise SettingsError(f"{file} can't be read: {error.strerror}.") from None


async def _export(wiring: Wiring, channel: str, file: Path) -> None:
    # Only its owner can read a temporary file, and the archive keeps that mode.
    with NamedTemporaryFile(dir=file.parent, prefix=".shellhand-", delete=False) as draft:
        try:
            async with wiring.core() as core:
                sandbox = core.sandboxes.get(channel)
                provider = sandbox.provider
                if isinstance(provider, ManagedProvider) and channel not in await provider.list_sandboxes():
                    raise SettingsError(f"{channel} has no sandbox. `shellhand sandboxes list` shows them.")
                report = await sandbox.transfer.export_home(draft)
            if report.problem:
                raise SandboxError(f"Nothing was saved of {channel}: {escape_controls(report.problem)}.")
            draft.flush()
            os.replace(draft.name, file)
        finally:
            Path(draft.name).unlink(missing_ok=True)
    say(f"Saved {count(report.files, 'file')} of {channel} in {file}. Nothing in it is masked.")
    if report.skipped:
        say(f"These could not be read whole: {escape_controls(listed(report.skipped, _MAX_NAMED))}")


async def _import(wiring: Wiring, channel: str, file: Path, overwrites: bool) -> None:
    with file.open("rb") as source:
        async with wiring.core() as core:
            report = await core.sandboxes.get(channel).transfer.import_home(source, overwrites)
            if report.problem:
                raise SettingsError(f"{file} can't be imported: {escape_controls(report.problem)}.")
            if report.conflicts and not overwrites:
                raise SettingsError(
                    f"Nothing was imported, since it would replace {count(len(report.conflicts), 'file')} in "
                    f"{channel}: {escape_controls(listed(report.conflicts, _MAX_NAMED))}. Add --yes to do that."
                )
            status = f"{count(report.files, 'file')}, of which {len(report.conflicts):,} replaced others"
            done = Intervened(by=this_user(), kind=Intervention.IMPORT, input=file.name, status=status)
            await announce(core.logs, channel, done)
    say(f"Imported into {channel}: {status}.")


def _load() -> Wiring:
    wiring = Wiring.load()
    configure_console_logs(wiring.settings.masker)
    return wiring


def _channel(name: str) -> str:
    channel = channel_key(name)
    if not CHANNEL_KEY.fullmatch(channel) or "*" in channel:
        raise SettingsError(f"{name!r} is no channel's key. `!status` shows one, such as slack:C0123 or console:main.")
    return channel
