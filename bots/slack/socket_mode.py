"""The WebSocket over which Slack sends its events."""

import asyncio
import logging
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import aiohttp
import structlog
from aiohttp import ClientHandlerType, ClientRequest, ClientResponse
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from yarl import URL

from bots.slack.api import http_session
from bots.slack.credentials import socket_url
from core.errors import ChatUnavailableError

logger = structlog.get_logger()

_HELLO_SECONDS = 10
_PING_SECONDS = 5  # The SDK also waits this long between two tries to connect.


class Socket:
    def __init__(self, app: AsyncApp, app_token: str) -> None:
        library_log = logging.Logger("slack_sdk.socket_mode", logging.ERROR)
        library_log.addHandler(_OneLineHandler())
        self._client = AsyncSocketModeHandler(app, app_token, library_log, ping_interval=_PING_SECONDS).client

    async def connect(self, on_hello: Callable[[], None]) -> None:
        """Returns once the socket is open. From then on, the SDK opens another whenever it breaks."""

        async def on_frame(_client: object, frame: dict[str, Any], _raw: object) -> None:
            if frame.get("type") == "hello":
                on_hello()

        await self._client.aiohttp_client_session.close()
        self._client.aiohttp_client_session = http_session(self._use_address_once)
        self._client.wss_uri = await socket_url(self._client.web_client, self._client.app_token)
        self._client.message_listeners.append(on_frame)
        await self._client.connect()  # type: ignore[no-untyped-call]

    async def is_connected(self) -> bool:
        return await self._client.is_connected()

    async def close(self) -> None:
        await self._client.close()  # type: ignore[no-untyped-call]

    async def _use_address_once(self, request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        """An address soon expires, but after a failure the SDK would try the same one for ever."""
        self._client.wss_uri = None
        return await _upgrade(request, send)


async def check_socket(url: str) -> None:
    """Acknowledges no event, so Slack sends any that come here again, to the bot that is running."""
    try:
        async with (
            http_session(_upgrade) as session,
            asyncio.timeout(_HELLO_SECONDS),
            session.ws_connect(url) as socket,
        ):
            async for frame in socket:
                if frame.type is aiohttp.WSMsgType.TEXT and frame.json().get("type") == "hello":
                    return
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise _blocked(URL(url), "no greeting came") from error
    raise _blocked(URL(url), "it closed before its greeting")


async def _upgrade(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    try:
        async with asyncio.timeout(_HELLO_SECONDS):
            response = await send(request)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise _blocked(request.url, str(error) or "timed out") from error
    if response.status != HTTPStatus.SWITCHING_PROTOCOLS:
        response.close()
        raise _blocked(request.url, f"HTTP {response.status}")
    return response


def _blocked(url: URL, cause: str) -> ChatUnavailableError:
    return ChatUnavailableError(
        f"Slack's WebSocket at {url.host} does not work ({cause}), so no message can arrive. "
        "Have the firewall or proxy allow WebSockets to that host"
    )


class _OneLineHandler(logging.Handler):
    """The SDK logs a traceback for each failed try, although a broken connection is nobody's bug."""

    def emit(self, record: logging.LogRecord) -> None:
        logger.warning("Slack's socket failed", cause=record.getMessage())
