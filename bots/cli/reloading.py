"""Applying a change of the settings file while the bot runs."""

import asyncio
from pathlib import Path

import structlog

from core.channels import DEFAULT_FILE, Channels
from core.env_file import ENV_FILE
from core.errors import SettingsError
from core.settings import Settings, read_variables
from sandboxes.providers.registry import check

logger = structlog.get_logger()

_LOOK_SECONDS = 0.5

Contents = tuple[bytes | None, bytes | None]


def contents_of_files(settings: Settings) -> Contents:
    """The settings file, and `.env` for the values of what `env` names.

    They are read, not watched, since a mounted file or a swapped link changes with no event.
    """
    return _content(settings.shellhand_config or DEFAULT_FILE), _content(ENV_FILE)


async def keep_reloading(settings: Settings, channels: Channels, in_force: Contents) -> None:
    last = in_force
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        now = contents_of_files(settings)
        if now == in_force:
            channels.problem = None
        elif now == last:  # It has stood still. A file that is being saved is empty for a moment, and that is valid.
            try:
                await _reload(settings, channels, now, in_force)
                in_force = now
            except SettingsError as error:
                if channels.problem != str(error):
                    logger.error("settings not reloaded, so the last good ones hold", cause=str(error))
                channels.problem = str(error)
        last = now


async def _reload(settings: Settings, channels: Channels, now: Contents, before: Contents) -> None:
    file_has_changed, variables_have_changed = (new != old for new, old in zip(now, before, strict=True))
    newer = Channels.load(settings.shellhand_config or DEFAULT_FILE) if file_has_changed else channels
    variables = read_variables() if variables_have_changed else settings.variables
    for rules in newer.all.values():
        await asyncio.to_thread(check, rules, settings, variables)
    settings.pass_on(newer.passed_on, variables)
    channels.adopt(newer)
    logger.info("settings reloaded")


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None
