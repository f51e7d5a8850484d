"""Implements `Platform` for Discord, which `serve` and `doctor` use."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import discord
import structlog
from aiohttp import web

from bots.discord.api import PERMISSIONS, TOKEN_REFUSED, log_in, new_client
from bots.discord.chat import DiscordChat
from bots.discord.history import DiscordHistory
from bots.discord.incoming import Reader
from bots.discord.listener import DiscordListener
from bots.discord.people import People
from bots.discord.places import Places
from bots.discord.preflight import NEEDS_INTENT, check_settings, few_logins_warning, seconds_until_login, servers_hint
from bots.discord.threads import Threads
from core.desk import OpenDesk
from core.errors import ChatUnavailableError, SettingsError
from core.settings.environment import Settings

logger = structlog.get_logger()

_READY_TIMEOUT_SECONDS = 60
_BAD_TOKEN_CLOSE_CODE = 4004
_ONLY_MANAGERS = (
    "On Discord, only a server's owner and members with Manage Server may use the bot. To let others in, list their "
    """roles in users under [channels."discord:*"] in shellhand.toml. A server's own id stands for everyone."""
)


class DiscordBot:
    name = "Discord"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._token = settings.discord_token.get_secret_value() if settings.discord_token else ""
        self._is_connected = False
        self.is_set_up = bool(self._token)
        self.routes: list[web.RouteDef] = []

    @asynccontextmanager
    async def connected(self, open_desk: OpenDesk) -> AsyncIterator[asyncio.Future[None]]:
        guilds = self._settings.discord_guilds
        async with new_client(self._settings) as client:
            await log_in(client, self._token)
            await check_settings(client, guilds)
            if seconds := await seconds_until_login(client):
                logger.warning(few_logins_warning(seconds))
                await asyncio.sleep(seconds)
            people = People(client, guilds)
            places = Places(client)
            threads = Threads(client, self._settings.masker)
            assert client.user
            reader = Reader(client.user.id, places, threads)
            history = DiscordHistory(client, guilds, places, reader, lambda: self._is_connected)
            async with open_desk(DiscordChat(client, people, places, threads)) as desk:
                DiscordListener(guilds, people, places, threads, reader, desk).listen_to(client)

                @client.event
                async def on_ready() -> None:
                    """This also fires after a session that could not be resumed, whose events are lost."""
                    self._is_connected = True
                    desk.resume(history)

                async with self._gateway(client) as gateway:
                    for problem in _server_problems(client, guilds):
                        logger.warning(problem)
                    if desk.channels["discord:*"].users is None:
                        logger.info(_ONLY_MANAGERS)
                    yield gateway

    async def is_connected(self) -> bool:
        return self._is_connected

    async def check(self) -> str:
        async with new_client(self._settings) as client:
            await log_in(client, self._token)
            await check_settings(client, self._settings.discord_guilds)
            if seconds := await seconds_until_login(client):
                raise ChatUnavailableError(few_logins_warning(seconds))
            async with self._gateway(client):
                if problems := _server_problems(client, self._settings.discord_guilds):
                    raise SettingsError("\n".join(problems))
        return "the token, intents and permissions are right"

    @asynccontextmanager
    async def _gateway(self, client: discord.Client) -> AsyncIterator[asyncio.Task[None]]:
        @client.event
        async def on_resumed() -> None:
            self._is_connected = True

        @client.event
        async def on_disconnect() -> None:
            self._is_connected = False

        gateway = asyncio.create_task(_stay_connected(client))
        ready = asyncio.create_task(client.wait_until_ready())
        try:
            await asyncio.wait([gateway, ready], timeout=_READY_TIMEOUT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if gateway.done():
                gateway.result()
            if not ready.done():
                raise ChatUnavailableError(
                    "Discord's gateway can't be reached. Check the network and DISCORD_GATEWAY_URL."
                )
            yield gateway
        finally:
            self._is_connected = False
            await client.close()
            for task in (gateway, ready):
                task.cancel()
            await asyncio.gather(gateway, ready, return_exceptions=True)


async def _stay_connected(client: discord.Client) -> None:
    """discord.py reconnects by itself. This raises when the library has given up."""
    try:
        await client.connect()
    except discord.PrivilegedIntentsRequired:
        raise SettingsError(NEEDS_INTENT) from None
    except discord.ConnectionClosed as error:
        if error.code == _BAD_TOKEN_CLOSE_CODE:
            raise SettingsError(TOKEN_REFUSED) from None
    raise ChatUnavailableError("Discord's gateway closed the connection.")


def _server_problems(client: discord.Client, wanted: tuple[int, ...]) -> list[str]:
    problems = []
    for guild_id in wanted:
        guild = client.get_guild(guild_id)
        if not guild:
            problems.append(
                f"The bot is not in the server {guild_id} of DISCORD_GUILDS. {servers_hint(client, client.guilds)}"
            )
        elif guild.me:
            granted = guild.me.guild_permissions
            lacking = [label for name, label in PERMISSIONS.items() if not getattr(granted, name)]
            if lacking:
                problems.append(f"In {guild.name}, the bot lacks {', '.join(lacking)}. Give that to its role.")
    return problems
