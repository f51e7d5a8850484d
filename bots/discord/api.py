"""discord.py's client, with its failures turned into the core's."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
import discord
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from core.errors import ChatError, ChatUnavailableError, SettingsError
from core.settings.environment import Settings

PERMISSIONS = {
    "view_channel": "View Channels",
    "send_messages": "Send Messages",
    "send_messages_in_threads": "Send Messages in Threads",
    "create_public_threads": "Create Public Threads",
    "read_message_history": "Read Message History",
    "add_reactions": "Add Reactions",
    "attach_files": "Attach Files",
}
UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, THREAD_EXISTS = 10003, 10008, 160004
TOKEN_REFUSED = "Discord refused DISCORD_TOKEN. Reset it on the app's Bot page, and copy it."
_GUILD_WAIT_SECONDS = 2.0


class DiscordRefusedError(ChatError):
    def __init__(self, error: discord.HTTPException, needs: str) -> None:
        hint = f". The bot may lack {PERMISSIONS[needs]} there" if error.code in (50001, 50013) else ""
        super().__init__(f"Discord said {error.text or error.status} ({error.code}){hint}")
        self.code, self.status = error.code, error.status


def new_client(settings: Settings) -> discord.Client:
    # discord.py has only these process-wide settings for them.
    Route.BASE = settings.discord_api_url.rstrip("/")
    DiscordWebSocket.DEFAULT_GATEWAY = URL(settings.discord_gateway_url)
    logging.getLogger("discord.client").addFilter(_without_reconnect_traceback)
    intents = discord.Intents(guilds=True, messages=True, reactions=True, message_content=True)
    return discord.Client(
        intents=intents,
        allowed_mentions=discord.AllowedMentions.none(),
        max_messages=None,
        guild_ready_timeout=_GUILD_WAIT_SECONDS,
    )


def _without_reconnect_traceback(record: logging.LogRecord) -> bool:
    if "reconnect" in str(record.msg):
        record.exc_info = None
    return True


async def log_in(client: discord.Client, token: str) -> None:
    try:
        with discord_errors():
            await client.login(token)
    except discord.LoginFailure:
        raise SettingsError(TOKEN_REFUSED) from None
    except (DiscordRefusedError, TypeError, KeyError):
        raise SettingsError("Discord's API is not at that address. Check DISCORD_API_URL.") from None


def invite_link(application: int) -> str:
    permissions = discord.Permissions(**dict.fromkeys(PERMISSIONS, True))
    return f"https://discord.com/oauth2/authorize?client_id={application}&scope=bot&permissions={permissions.value}"


@contextmanager
def discord_errors(needs: str = "view_channel") -> Iterator[None]:
    """The library has already waited out rate limits and tried five times."""
    try:
        yield
    except discord.HTTPException as error:
        if error.status == 429 or error.status >= 500:
            raise ChatUnavailableError(f"Discord failed (HTTP {error.status})") from error
        raise DiscordRefusedError(error, needs) from error
    except (aiohttp.ClientError, OSError) as error:
        raise ChatUnavailableError(f"Discord can't be reached ({str(error) or 'timed out'})") from error
