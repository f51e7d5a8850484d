"""Implements the core's `History` for Discord, which keeps no events for a bot that is away."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import discord
import structlog

from bots.discord.api import UNKNOWN_CHANNEL, DiscordRefusedError, reading_errors
from bots.discord.emoji import emoji_on
from bots.discord.incoming import Reader
from bots.discord.places import Places, channel_id, channel_key
from core.chat.inbound.incoming import Incoming
from core.chat.inbound.reactions import Reaction
from core.errors import ChatError, ChatUnavailableError
from core.values import Thread

logger = structlog.get_logger()

_MAX_IN_CHANNEL = 5000
_MAX_IN_THREAD = 500
_SOONEST_ARCHIVED = timedelta(hours=1)  # No thread archives itself after a shorter silence.


class DiscordHistory:
    def __init__(
        self,
        client: discord.Client,
        guilds: Collection[int],
        places: Places,
        reader: Reader,
        is_connected: Callable[[], Awaitable[bool]],
    ) -> None:
        self._client = client
        self._guilds = guilds
        self._places = places
        self._reader = reader
        self._is_connected = is_connected

    async def is_connected(self) -> bool:
        return await self._is_connected()

    async def channels(self) -> list[str]:
        guilds = [guild for guild in self._client.guilds if guild.id in self._guilds]
        return [channel_key(channel.id) for guild in guilds for channel in guild.channels if _is_readable(channel)]

    async def of_channel(self, channel: str, since: datetime) -> list[Incoming]:
        parent = channel_id(channel)
        found = []
        if not self._places.is_forum(parent) and _may_have_news(self._client.get_channel(parent), since):
            found += await self._messages(parent, parent, since, _MAX_IN_CHANNEL)
        for thread in await self._threads_with_news(parent, since):
            try:
                found += await self._messages(parent, thread.id, since, _MAX_IN_THREAD)
            except ChatError as error:
                logger.info("thread not read", channel=channel, cause=str(error))
        return await self._read(found)

    async def of_thread(self, thread: Thread, since: datetime) -> list[Incoming]:
        if not _may_have_news(self._client.get_channel(int(thread.ref)), since):
            return []
        try:
            found = await self._messages(channel_id(thread.channel), int(thread.ref), since, _MAX_IN_THREAD)
        except DiscordRefusedError as error:
            if error.code != UNKNOWN_CHANNEL:
                raise
            return []  # The thread is only opened with its first post, and its question may have a 🛑 before that.
        return await self._read(found)

    async def stops_in(self, thread: Thread) -> list[Reaction]:
        parent, place = channel_id(thread.channel), int(thread.ref)
        messages = []
        with reading_errors():
            with suppress(discord.NotFound):  # The thread is only opened with its first post.
                messages += [
                    each async for each in self._places.messageable(parent, place).history(limit=_MAX_IN_THREAD)
                ]
            if self._places.has_threads(parent):
                with suppress(discord.NotFound):
                    messages.append(await self._places.messageable(parent, parent).fetch_message(place))
            return [
                Reaction(thread.channel, str(message.id), emoji, sent_at=0)
                for message in messages
                for emoji in await emoji_on(message, ["stop"])
            ]

    async def _messages(self, channel: int, place: int, since: datetime, limit: int) -> list[discord.Message]:
        """Reads from the newest back, so that it is the oldest that a limit leaves out."""
        if not self._is_served(channel):
            return []
        history = self._places.messageable(channel, place).history(limit=limit, after=since, oldest_first=False)
        with reading_errors():
            return [message async for message in history]

    def _is_served(self, channel: int) -> bool:
        """A channel that is in no server is a direct message, where all that is written is for the bot."""
        if guild := getattr(self._client.get_channel(channel), "guild", None):
            return guild.id in self._guilds
        if any(guild.unavailable for guild in self._client.guilds if guild.id in self._guilds):
            raise ChatUnavailableError("Discord has not listed a server's channels yet")
        return True

    async def _threads_with_news(self, parent: int, since: datetime) -> list[discord.Thread]:
        channel = self._client.get_channel(parent)
        if not isinstance(channel, discord.TextChannel | discord.ForumChannel):
            return []
        threads = channel.threads
        if datetime.now(UTC) - since > _SOONEST_ARCHIVED:
            threads += await _archived_since(channel, since)
        return [thread for thread in threads if _may_have_news(thread, since)]

    async def _read(self, messages: list[discord.Message]) -> list[Incoming]:
        said = [await self._reader.read(message) for message in sorted(messages, key=lambda message: message.id)]
        return [each for each in said if each]


def _is_readable(channel: discord.abc.GuildChannel) -> bool:
    if isinstance(channel, discord.CategoryChannel):
        return False
    return not channel.guild.me or channel.permissions_for(channel.guild.me).read_message_history


def _may_have_news(place: object, since: datetime) -> bool:
    """The gateway tells the last message of each channel and open thread, so a quiet one costs no request."""
    last = getattr(place, "last_message_id", None)
    return last is None or discord.utils.snowflake_time(last) >= since


async def _archived_since(channel: discord.TextChannel | discord.ForumChannel, since: datetime) -> list[discord.Thread]:
    threads = []
    with suppress(ChatError), reading_errors():
        async for thread in channel.archived_threads(limit=None):  # The last to be archived comes first.
            if thread.archive_timestamp < since:
                break
            threads.append(thread)
    return threads
