"""Implements `Platform` for Discord, which `serve` and `doctor` use."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import discord
import structlog
from aiohttp import web

from bots.discord.api import log_in, new_client
from bots.discord.chat import DiscordChat
from bots.discord.earlier import EarlierMessages
from bots.discord.gateway import Gateway, check_gateway
from bots.discord.history import DiscordHistory
from bots.discord.incoming import Reader
from bots.discord.listener import DiscordListener
from bots.discord.people import People
from bots.discord.places import Places
from bots.discord.preflight import check_settings, few_logins_warning, seconds_until_login
from bots.discord.quotes import Quoter
from bots.discord.servers import connected_servers, fetch_servers, server_problems
from bots.discord.threads import Threads
from core.desk import OpenDesk
from core.errors import ChatUnavailableError, SettingsError
from core.settings.environment import Settings

logger = structlog.get_logger()

_ONLY_MANAGERS = (
    "On Discord, only a server's owner and members with Manage Server may use the bot. To let others in, list their "
    """roles in users under [channels."discord:*"] in shellhand.toml. A server's own id stands for everyone."""
)


class DiscordBot:
    name = "Discord"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._guilds = settings.discord_guilds
        self._token = settings.discord_token.get_secret_value() if settings.discord_token else ""
        self._gateway: Gateway | None = None
        self.routes: list[web.RouteDef] = []

    @asynccontextmanager
    async def connected(self, open_desk: OpenDesk) -> AsyncIterator[asyncio.Future[None]]:
        async with self._logged_in() as client:
            if seconds := await seconds_until_login(client):
                logger.warning(few_logins_warning(seconds))
                await asyncio.sleep(seconds)
            people, places = People(client, self._guilds), Places(client)
            threads = Threads(client, self._settings.masker)
            quoter = Quoter(client, people)
            reader = Reader(quoter, places, threads)
            history = DiscordHistory(client, self._guilds, places, reader, self.is_connected)
            chat = DiscordChat(client, people, places, threads, EarlierMessages(quoter, places))
            async with open_desk(chat) as desk:
                DiscordListener(self._guilds, people, places, threads, reader, desk).listen_to(client)
                self._gateway = Gateway(client, on_new_session=lambda: desk.resume(history))
                async with self._gateway.opened() as connection:
                    for problem in server_problems(client, self._guilds, connected_servers(client)):
                        logger.warning(problem)
                    if desk.channels["discord:*"].users is None:
                        logger.info(_ONLY_MANAGERS)
                    yield connection

    async def is_connected(self) -> bool:
        return self._gateway is not None and self._gateway.is_connected

    async def check(self) -> str:
        async with self._logged_in() as client:
            if seconds := await seconds_until_login(client):
                raise ChatUnavailableError(few_logins_warning(seconds))
            if problems := server_problems(client, self._guilds, await fetch_servers(client)):
                raise SettingsError("\n".join(problems))
            await check_gateway(client)
        return "the token, intents and permissions are right"

    @asynccontextmanager
    async def _logged_in(self) -> AsyncIterator[discord.Client]:
        async with new_client(self._settings) as client:
            await log_in(client, self._token)
            await check_settings(client, self._guilds)
            yield client
