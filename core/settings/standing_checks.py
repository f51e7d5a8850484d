"""Finds the schedules and triggers that could never run with this environment."""

from collections.abc import Mapping

from core.errors import SettingsError
from core.settings.environment import Settings, variable_in
from core.settings.named_table import shown_name
from core.settings.sections import NamedTables


def check_webhooks(named: NamedTables, settings: Settings, variables: Mapping[str, str]) -> None:
    for label, table in named.triggers.items():
        if table.secret_env and not variable_in(variables, table.secret_env):
            name = shown_name(table.secret_env, "secret_env")
            raise SettingsError(f"[triggers.{label}] needs its secret in {name}, which is not set. Put it in .env.")
        if table.secret_env and not settings.port:
            raise SettingsError(f"[triggers.{label}] is a webhook, which needs PORT. Set that, and restart the bot.")


def unserved_channels(named: NamedTables, settings: Settings) -> list[str]:
    """This is no error, since each platform may have a `serve` of its own."""
    has_token = {"slack": settings.slack_bot_token, "discord": settings.discord_token}
    return sorted(channel for channel in named.channels if not has_token[channel.partition(":")[0]])
