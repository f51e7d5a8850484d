"""Receives Slack's events over Socket Mode or HTTP, and acknowledges each event only once it is stored."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import structlog
from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.response import BoltResponse
from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.credentials import Identity
from bots.slack.reactions import read_reaction
from bots.slack.reading.content import own_words
from bots.slack.reading.reader import Reader
from bots.slack.socket_mode import Socket
from core.chat.inbound.changes import Edit
from core.desk import Desk
from core.errors import ChatUnavailableError, ShellhandError
from core.settings.environment import Settings

logger = structlog.get_logger()

_CLOSING_SECONDS = 1


class SlackListener:
    def __init__(
        self, settings: Settings, client: AsyncWebClient, identity: Identity, reader: Reader, desk: Desk
    ) -> None:
        self._reader = reader
        self._desk = desk
        self._under_way: set[asyncio.Task[object]] = set()
        self._is_closing = False
        app_token = settings.slack_app_token
        secret = settings.slack_signing_secret
        self._app = AsyncApp(
            name="shellhand",
            client=client,
            authorize=_authorizer(client, identity),
            signing_secret=secret.get_secret_value() if secret else None,
            request_verification_enabled=not app_token,
            process_before_response=True,  # Otherwise Bolt acknowledges first, and a crash loses the message.
        )
        self._app.event(re.compile(".*"))(self._on_event)  # An event with no listener would be sent again.
        self._app.error(_on_error)
        self._socket = Socket(self._app, app_token.get_secret_value()) if app_token else None

    async def start(self, on_connect: Callable[[], None]) -> None:
        if self._socket:
            await self._socket.connect(on_hello=on_connect)
        on_connect()

    async def is_connected(self) -> bool:
        return not self._is_closing and (not self._socket or await self._socket.is_connected())

    async def close(self) -> None:
        """The events that are under way get a moment to be stored and acknowledged. Slack sends any other again."""
        self._is_closing = True
        if self._under_way:
            await asyncio.wait(self._under_way, timeout=_CLOSING_SECONDS)
        for task in self._under_way:
            task.cancel()
        if self._socket:
            await self._socket.close()

    async def on_request(self, request: web.Request) -> web.Response:
        try:
            bolt_request = await to_bolt_request(request)
            bolt_response = await self._app.async_dispatch(bolt_request)
            return await to_aiohttp_response(bolt_response)
        except (ValueError, AttributeError, TypeError):  # Bolt parses the body before it checks the signature.
            return web.Response(status=400, text="This is not a request from Slack.")

    async def _on_event(self, event: dict[str, Any]) -> None:
        if self._is_closing:
            raise ChatUnavailableError("the bot is shutting down")
        if task := asyncio.current_task():
            self._under_way.add(task)
            task.add_done_callback(self._under_way.discard)
        await self._receive(event)

    async def _receive(self, event: dict[str, Any]) -> None:
        if event.get("subtype") == "message_changed":
            await self._receive_edit(event)
        elif event.get("subtype") == "message_deleted":
            await self._desk.changes.note_deletion(f"slack:{event['channel']}", event["deleted_ts"])
        elif event["type"] in ("message", "app_mention"):
            if incoming := await self._reader.incoming(event):
                self._desk.previews.expect(incoming)
                await self._desk.inbox.receive(incoming)
        elif event["type"] in ("reaction_added", "reaction_removed"):
            reaction = read_reaction(event)
            if reaction:
                await self._desk.reactions.receive(reaction)

    async def _receive_edit(self, event: dict[str, Any]) -> None:
        message = event.get("message") or {}
        before = event.get("previous_message") or {}
        if message.get("subtype") == "tombstone":  # This is what a deleted message with replies turns into.
            await self._desk.changes.note_deletion(f"slack:{event['channel']}", message["ts"])
            return
        if not self._reader.is_altered(before, message):
            return
        channel, ref = f"slack:{event['channel']}", message["ts"]
        if self._desk.previews.is_expected(channel, ref):
            changed = await self._reader.incoming(message | {"channel": event["channel"]})
            if changed and self._desk.previews.offer(changed):
                return
        is_rewritten = bool(message.get("bot_id")) or own_words(before) != own_words(message)
        version = (event.get("event_ts") or event.get("ts")) if is_rewritten else None
        read = partial(self._reader.as_quote, message)
        await self._desk.changes.note_edit(Edit(channel, message.get("thread_ts") or ref, ref, version, read))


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
