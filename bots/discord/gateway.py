"""Keeps the connection to Discord's gateway, over which its events come."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
import discord
import structlog
from discord.gateway import DiscordWebSocket

from bots.discord.api import TOKEN_REFUSED
from bots.discord.preflight import NEEDS_INTENT
from core.errors import ChatUnavailableError, SettingsError
from core.settings.connection_failures import explain_failure

logger = structlog.get_logger()

_HELLO_TIMEOUT_SECONDS = 10
_READY_TIMEOUT_SECONDS = 60
_BAD_TOKEN_CLOSE_CODE = 4004


class Gateway:
    def __init__(self, client: discord.Client, on_new_session: Callable[[], None]) -> None:
        self._client = client
        self._on_new_session = on_new_session
        self.is_connected = False

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[asyncio.Task[None]]:
        """The task raises when the connection is lost for good."""
        for handler in (self.on_ready, self.on_resumed, self.on_disconnect):
            self._client.event(handler)
        _skip_unreadable_messages(self._client)
        connection = asyncio.create_task(self._stay_connected())
        ready = asyncio.create_task(self._client.wait_until_ready())
        try:
            await asyncio.wait([connection, ready], timeout=_READY_TIMEOUT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if connection.done():
                connection.result()
            if not ready.done():
                raise _unreachable("it did not answer")
            yield connection
        finally:
            self.is_connected = False
            await self._client.close()
            for task in (connection, ready):
                task.cancel()
            await asyncio.gather(connection, ready, return_exceptions=True)

    async def on_ready(self) -> None:
        """This also fires after a session that could not be resumed, whose events are lost."""
        self.is_connected = True
        self._on_new_session()

    async def on_resumed(self) -> None:
        self.is_connected = True

    async def on_disconnect(self) -> None:
        self.is_connected = False

    async def _stay_connected(self) -> None:
        """discord.py reconnects by itself. This raises when the library has given up."""
        try:
            await self._client.connect()
        except discord.PrivilegedIntentsRequired:
            raise SettingsError(NEEDS_INTENT) from None
        except discord.ConnectionClosed as error:
            if error.code == _BAD_TOKEN_CLOSE_CODE:
                raise SettingsError(TOKEN_REFUSED) from None
        except AttributeError:  # When its very first try fails, discord.py looks for a session to resume.
            if self._client.ws:
                raise
            await check_gateway(self._client)
        raise ChatUnavailableError("Discord's gateway closed the connection.")


async def check_gateway(client: discord.Client) -> None:
    """Waits for the gateway's greeting and hangs up. That uses none of the day's logins."""
    url = DiscordWebSocket.DEFAULT_GATEWAY.with_query(v=10, encoding="json")
    try:
        async with asyncio.timeout(_HELLO_TIMEOUT_SECONDS), await client.http.ws_connect(str(url)) as socket:
            greeting = await socket.receive()
    except aiohttp.WSServerHandshakeError as error:
        raise _unreachable(explain_failure(error, url) or f"HTTP {error.status} in place of a WebSocket") from None
    except (aiohttp.ClientError, OSError) as error:
        raise _unreachable(explain_failure(error, url) or str(error) or "it did not answer") from None
    if greeting.type is not aiohttp.WSMsgType.TEXT:
        raise _unreachable("it hung up without a greeting")


def _unreachable(cause: str) -> ChatUnavailableError:
    return ChatUnavailableError(
        f"Discord's gateway, {DiscordWebSocket.DEFAULT_GATEWAY.host}, can't be reached: {cause}. Messages come only "
        "that way. Let WebSockets to it and to *.discord.gg through the firewall, or check DISCORD_GATEWAY_URL."
    )


def _skip_unreadable_messages(client: discord.Client) -> None:
    """discord.py ends the connection for good if it can't parse one message, such as one of a shape that is new."""
    parsers = client._connection.parsers

    def tolerant(parse: Callable[[Any], None]) -> Callable[[Any], None]:
        def parse_or_skip(data: Any) -> None:
            try:
                parse(data)
            except (KeyError, TypeError, ValueError) as error:
                logger.error("message not understood", message=data.get("id"), cause=repr(error))

        return parse_or_skip

    for event in ("MESSAGE_CREATE", "MESSAGE_UPDATE"):
        parsers[event] = tolerant(parsers[event])
