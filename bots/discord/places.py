"""Knows where on Discord a message is: in which channel and thread, and who can see it there."""

import discord
from cachetools import LRUCache

from bots.discord.api import discord_errors
from core.chat.inbound.incoming import SeenBy

_MAX_FETCHED = 1000


def channel_id(channel: str) -> int:
    return int(channel.removeprefix("discord:"))


def channel_key(channel: int) -> str:
    return f"discord:{channel}"


class Places:
    def __init__(self, client: discord.Client) -> None:
        self._client = client
        self._fetched: LRUCache[int, object] = LRUCache(_MAX_FETCHED)

    async def thread(self, place: int) -> discord.Thread | None:
        """Returns None if the place is not a thread. An archived thread is not in the library's cache."""
        found = self._client.get_channel(place) or self._fetched.get(place)
        if not found:
            with discord_errors():
                found = self._fetched[place] = await self._client.fetch_channel(place)
        return found if isinstance(found, discord.Thread) else None

    def has_threads(self, channel: int) -> bool:
        """Says whether a message in this channel can start a thread."""
        return isinstance(self._client.get_channel(channel), discord.TextChannel)

    def forum(self, channel: int) -> discord.ForumChannel | None:
        found = self._client.get_channel(channel)
        return found if isinstance(found, discord.ForumChannel) else None

    def is_forum(self, channel: int) -> bool:
        return self.forum(channel) is not None

    def messageable(self, channel: int, place: int) -> discord.PartialMessageable:
        """Returns the channel itself, or a thread in it. What is read from there knows its server."""
        guild = getattr(self._client.get_channel(channel), "guild", None)
        return self._client.get_partial_messageable(place, guild_id=guild and guild.id)


def seen_by(guild: discord.Guild | None, channel: int) -> SeenBy | None:
    """Discord calls a channel private when it is hidden from @everyone."""
    if not guild:
        return "its sender"
    found = guild.get_channel(channel)
    if not found:
        return None
    return "the team" if found.permissions_for(guild.default_role).view_channel else "a few"
