"""Receives Slack's events over Socket Mode or HTTP, and acknowledges each event only once it is stored."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

import structlog
from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.response import BoltResponse
from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.credentials import Identity, socket_url
from bots.slack.incoming import read_message, read_reaction
from core.desk import Desk
from core.errors import ShellhandError
from core.settings.environment import Settings

logger = structlog.get_logger()


class SlackListener:
    def __init__(self, settings: Settings, client: AsyncWebClient, identity: Identity, desk: Desk) -> None:
        self._client = client
        self._identity = identity
        self._desk = desk
        self._app_token = settings.slack_app_token
        self._socket: AsyncSocketModeHandler | None = None
        secret = settings.slack_signing_secret
        self._app = AsyncApp(
            name="shellhand",
            client=client,
            authorize=_authorizer(client, identity),
            signing_secret=secret.get_secret_value() if secret else None,
            request_verification_enabled=not self._app_token,
            process_before_response=True,  # Otherwise Bolt acknowledges first, and a crash loses the message.
        )
        self._app.event(re.compile(".*"))(self._on_event)  # An event with no listener would be sent again.
        self._app.error(_on_error)

    async def start(self, on_connect: Callable[[], None]) -> None:
        async def on_frame(_client: object, frame: dict[str, Any], _raw: object) -> None:
            if frame.get("type") == "hello":
                on_connect()

        if self._app_token:
            url = await socket_url(self._client, self._app_token.get_secret_value())
            self._socket = AsyncSocketModeHandler(self._app, self._app_token.get_secret_value(), ping_interval=5)
            self._socket.client.wss_uri = url
            self._socket.client.message_listeners.append(on_frame)
            await self._socket.client.connect()  # type: ignore[no-untyped-call]
        on_connect()

    async def is_connected(self) -> bool:
        return await self._socket.client.is_connected() if self._socket else not self._app_token

    async def close(self) -> None:
        if self._socket:
            await self._socket.client.close()  # type: ignore[no-untyped-call]

    async def on_request(self, request: web.Request) -> web.Response:
        try:
            bolt_request = await to_bolt_request(request)
            bolt_response = await self._app.async_dispatch(bolt_request)
            return await to_aiohttp_response(bolt_response)
        except (ValueError, AttributeError, TypeError):  # Bolt parses the body before it checks the signature.
            return web.Response(status=400, text="This is not a request from Slack.")

    async def _on_event(self, event: dict[str, Any]) -> None:
        if event.get("subtype") == "message_changed":
            await self._on_edit(event)
        elif event["type"] in ("message", "app_mention"):
            if incoming := read_message(event, self._identity.user):
                await self._desk.inbox.receive(incoming)
        elif event["type"] in ("reaction_added", "reaction_removed"):
            reaction = read_reaction(event)
            if reaction:
                await self._desk.reactions.receive(reaction)

    async def _on_edit(self, event: dict[str, Any]) -> None:
        message = event.get("message") or {}
        before = event.get("previous_message") or {}
        is_altered = any(message.get(part) != before.get(part) for part in ("text", "blocks", "attachments", "files"))
        if is_altered and message.get("user") != self._identity.user:
            thread = message.get("thread_ts") or message["ts"]
            await self._desk.inbox.note_edit(f"slack:{event['channel']}", thread, message["ts"])


def _authorizer(client: AsyncWebClient, identity: Identity) -> Callable[[], Awaitable[AuthorizeResult]]:
    """Gives Bolt the known identity, so that it need not ask Slack while the first event waits."""

    async def authorize() -> AuthorizeResult:
        return AuthorizeResult(
            enterprise_id=identity.organisation,
            team_id=identity.team,
            bot_user_id=identity.user,
            bot_id=identity.bot,
            bot_token=client.token,
        )

    return authorize


async def _on_error(error: Exception) -> BoltResponse:
    unexpected = None if isinstance(error, ShellhandError) else error
    logger.warning("event not stored; Slack will send it again", cause=str(error), exc_info=unexpected)
    return BoltResponse(status=500, body="")
