"""Makes discord.py's client, and turns its failures into the core's errors."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

import aiohttp
import discord
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from bots.discord.network import NotDiscordError, ProxyConnector, reply_checker
from core.errors import ChatError, ChatUnavailableError, SettingsError
from core.settings.connection_failures import explain_failure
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
# These are Discord's error codes.
UNKNOWN_CHANNEL = 10003
UNKNOWN_MESSAGE = 10008
THREAD_EXISTS = 160004
REFUSES_DIRECT_MESSAGES = (50007, 50278)
_MISSING_ACCESS = 50001
_MISSING_PERMISSIONS = 50013

TOKEN_REFUSED = "Discord refused DISCORD_TOKEN. Reset it on the app's Bot page, and copy it."
_WRONG_ADDRESS = "Discord's API is not at that address. Check DISCORD_API_URL."
_GUILD_WAIT_SECONDS = 2.0


class DiscordRefusedError(ChatError):
    def __init__(self, error: discord.HTTPException, needs: str) -> None:
        is_forbidden = error.code in (_MISSING_ACCESS, _MISSING_PERMISSIONS)
        hint = f". The bot may lack {PERMISSIONS[needs]} there" if is_forbidden else ""
        super().__init__(f"Discord said {error.text or error.status} ({error.code}){hint}")
        self.code = error.code
        self.status = error.status


def new_client(settings: Settings) -> discord.Client:
    # discord.py takes these two addresses only as process-wide settings.
    Route.BASE = settings.discord_api_url.rstrip("/")
    DiscordWebSocket.DEFAULT_GATEWAY = URL(settings.discord_gateway_url)
    logging.getLogger("discord.client").addFilter(_drop_reconnect_traceback)
    intents = discord.Intents(guilds=True, messages=True, reactions=True, message_content=True)
    return discord.Client(
        intents=intents,
        connector=ProxyConnector(limit=0),
        http_trace=reply_checker(),
        allowed_mentions=discord.AllowedMentions.none(),
        max_messages=None,
        guild_ready_timeout=_GUILD_WAIT_SECONDS,
    )


def _drop_reconnect_traceback(record: logging.LogRecord) -> bool:
    if "reconnect" in str(record.msg):
        record.exc_info = None
    return True


async def log_in(client: discord.Client, token: str) -> None:
    try:
        with discord_errors():
            await client.login(token)
    except discord.LoginFailure:
        raise SettingsError(TOKEN_REFUSED) from None
    except NotDiscordError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            raise SettingsError(_WRONG_ADDRESS) from None
        raise
    except (ChatError, TypeError):
        raise SettingsError(_WRONG_ADDRESS) from None


def invite_link(application: int) -> str:
    permissions = discord.Permissions(**dict.fromkeys(PERMISSIONS, True))
    return f"https://discord.com/oauth2/authorize?client_id={application}&scope=bot&permissions={permissions.value}"


@contextmanager
def reading_errors() -> Iterator[None]:
    """This is `discord_errors` for reading messages, which the bot can do without if a proxy lacks the route."""
    try:
        with discord_errors("read_message_history"):
            yield
    except NotDiscordError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            raise ChatError(str(error)) from error
        raise


@contextmanager
def discord_errors(needs: str = "view_channel") -> Iterator[None]:
    """Raises the core's errors in place of discord.py's. `needs` is the permission to name if Discord refuses.

    discord.py has already waited out rate limits and tried five times.
    """
    try:
        yield
    except discord.HTTPException as error:
        if error.status == 429 or error.status >= 500:
            raise ChatUnavailableError(f"Discord failed (HTTP {error.status})") from error
        raise DiscordRefusedError(error, needs) from error
    except KeyError as error:
        raise ChatError(f"Discord sent something that discord.py can't read, as it has no field {error}") from error
    except (aiohttp.ClientError, OSError) as error:
        cause = explain_failure(error, Route.BASE) or str(error) or "timed out"
        raise ChatUnavailableError(f"Discord can't be reached ({cause})") from None  # It may hold a proxy's password.
