"""These checks run before each login to the gateway.

Discord allows 1,000 logins a day, and resets the token of a bot that takes more. A supervisor that restarts a
failing `serve` would reach that limit in hours.
"""

from collections.abc import Sequence

import discord

from bots.discord.api import DiscordRefusedError, discord_errors
from bots.discord.network import NotDiscordError
from bots.discord.servers import fetch_servers, servers_hint
from core.errors import SettingsError
from core.text.wording import duration

NEEDS_INTENT = "Discord needs Message Content Intent. Turn it on, on the app's Bot page."
_FEW_LOGINS = 100
_MESSAGE_CONTENT = discord.ApplicationFlags(gateway_message_content=True, gateway_message_content_limited=True).value


async def check_settings(client: discord.Client, guilds: Sequence[int]) -> None:
    if not guilds:
        hint = servers_hint(client, await fetch_servers(client))
        raise SettingsError(f"DISCORD_GUILDS is not set, so no server is served. {hint}")
    with discord_errors():
        application = await client.http.application_info()
    flags = application.get("flags")  # Discord's docs make this field optional.
    if flags is not None and not flags & _MESSAGE_CONTENT:
        raise SettingsError(NEEDS_INTENT)


async def seconds_until_login(client: discord.Client) -> float:
    """Spreads the day's last few logins over the time until the limit is reset."""
    try:
        with discord_errors():
            gateway = await client.http.request(discord.http.Route("GET", "/gateway/bot"))
    except (DiscordRefusedError, NotDiscordError):  # A proxy may not pass that route on.
        return 0
    limit = gateway["session_start_limit"]
    if limit["remaining"] >= _FEW_LOGINS:
        return 0
    return float(limit["reset_after"] / 1000 / max(limit["remaining"], 1))


def few_logins_warning(seconds: float) -> str:
    return (
        f"Nearly all of the day's logins to Discord are used up, so the next waits {duration(seconds)}. "
        "Find out what keeps restarting the bot."
    )
