"""Applies a change of the settings file while the bot runs."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

import structlog

from core.errors import SettingsError
from core.settings.channels import Channels
from core.settings.credential_secrets import check_secrets
from core.settings.env_file import ENV_FILE
from core.settings.environment import Settings, read_variables
from core.settings.model_access import check_keys
from core.settings.standing_checks import check_webhooks
from sandboxes.providers.registry import check_settings

logger = structlog.get_logger()

_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Contents:
    settings_file: bytes | None = None
    env_file: bytes | None = None


def contents_of_files(settings: Settings) -> Contents:
    """Returns the bytes of the settings file, and of `.env` for the variables that it names.

    The files are read, not watched, since a mounted file or a swapped link changes with no event.
    """
    return Contents(_content(settings.settings_file), _content(ENV_FILE))


async def keep_reloading(settings: Settings, channels: Channels, in_force: Contents, takes_webhooks: bool) -> None:
    last = in_force
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        now = contents_of_files(settings)
        if now == in_force:
            channels.problem = None
        elif now == last:  # The change has stood still. Half of a file that is being saved may well be valid.
            try:
                in_force = await _reload(settings, channels, now, in_force, takes_webhooks)
            except SettingsError as error:
                if channels.problem != str(error):
                    logger.error("settings not reloaded, so the last good ones hold", cause=str(error))
                channels.problem = str(error)
        last = now


async def _reload(
    settings: Settings, channels: Channels, now: Contents, before: Contents, takes_webhooks: bool
) -> Contents:
    """Returns what is in force afterwards."""
    path = settings.settings_file
    file_has_changed = now.settings_file != before.settings_file
    variables_have_changed = now.env_file != before.env_file
    if (
        before.settings_file and now.settings_file == b""
    ):  # `generate > shellhand.toml` leaves the file empty until it is done.
        raise SettingsError(f"{path} is empty. To go back to the default settings, write just [defaults] in it.")
    newer = Channels.load(path) if file_has_changed else channels
    variables = read_variables() if variables_have_changed else settings.variables
    if contents_of_files(settings) != now:  # A new save has begun, and may be what was read.
        return before
    for rules in newer.all.values():
        await asyncio.to_thread(check_settings, rules, settings, variables)
        await asyncio.to_thread(check_secrets, newer, rules.credentials, variables)
    check_keys(newer, variables)
    if takes_webhooks:
        check_webhooks(newer.named, settings, variables)
    settings.adopt(newer, variables)
    channels.adopt(newer)
    logger.info("settings reloaded")
    return now


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None
