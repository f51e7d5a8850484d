"""Implements `Platform` for Slack, which `serve` and `doctor` use."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import structlog
from aiohttp import web

from bots.slack.api import web_client
from bots.slack.chat import SlackChat
from bots.slack.credentials import bot_token, identify, socket_url
from bots.slack.history import SlackHistory
from bots.slack.listener import SlackListener
from bots.slack.manifest import OPTIONAL_SCOPES
from bots.slack.people import People
from bots.slack.reading.reader import Reader
from bots.slack.socket_mode import check_socket
from core.desk import OpenDesk
from core.errors import SettingsError
from core.settings.environment import Settings

logger = structlog.get_logger()


class SlackBot:
    name = "Slack"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._listener: SlackListener | None = None
        over_http = not settings.slack_app_token
        self.routes = [web.post("/slack/events", self._on_request)] if over_http else []

    @asynccontextmanager
    async def connected(self, open_desk: OpenDesk) -> AsyncIterator[asyncio.Future[None]]:
        async with AsyncExitStack() as stack:
            client = await stack.enter_async_context(
                web_client(bot_token(self._settings), self._settings.slack_api_url)
            )
            identity = await identify(client)
            if identity.scope_problem:
                logger.warning(identity.scope_problem)
            people = People(client, identity)
            reader = Reader(client, identity, people)
            chat = SlackChat(client, identity, people, reader)
            desk = await stack.enter_async_context(open_desk(chat))
            self._listener = SlackListener(self._settings, client, identity, reader, desk)
            stack.push_async_callback(self._listener.close)
            history = SlackHistory(client, identity, reader, self.is_connected)
            await self._listener.start(on_connect=partial(desk.resume, history))
            yield asyncio.Future()  # This never ends, since Slack's SDK never gives up reconnecting.

    async def is_connected(self) -> bool:
        return bool(self._listener and await self._listener.is_connected())

    async def check(self) -> str:
        async with web_client(bot_token(self._settings), self._settings.slack_api_url) as client:
            identity = await identify(client)
            if self._settings.slack_app_token:
                await check_socket(await socket_url(client, self._settings.slack_app_token.get_secret_value()))
        if identity.scope_problem:
            raise SettingsError(identity.scope_problem)
        verdict = f"the tokens and scopes are right for {identity.workspace}"
        if lacking := ", ".join(scope for scope in OPTIONAL_SCOPES if scope not in identity.scopes):
            gains = "name more channels and groups, see more of what it missed, and read more of what people link"
            return f"{verdict}. With {lacking}, it could {gains}"
        return verdict

    async def _on_request(self, request: web.Request) -> web.Response:
        return await self._listener.on_request(request) if self._listener else web.Response(status=503)
