"""Implements the core's `Rooms` for Discord. It has no gateway, and so no cache: it asks the API for everything."""

import re
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress

import discord

from bots.discord.api import discord_errors, log_in, new_client, reading_errors
from bots.discord.people import People
from bots.discord.places import channel_id, channel_key
from bots.discord.quotes import Quoter
from core.errors import ChatError
from core.ports.rooms import MAX_MESSAGES, Place, Said
from core.settings.environment import Settings
from core.values import Thread

_LINK = re.compile(r"https?://[^/\s]+/channels/(?:\d+|@me)/(?P<place>\d{1,20})(?:/(?P<message>\d{1,20}))?/?(?:\?\S*)?")


@asynccontextmanager
async def open_discord_rooms(settings: Settings) -> AsyncIterator["DiscordRooms"]:
    if not settings.discord_token:
        raise ChatError("this worker has no DISCORD_TOKEN")
    async with new_client(settings) as client:
        await log_in(client, settings.discord_token.get_secret_value())
        yield DiscordRooms(client, settings.discord_guilds)


class DiscordRooms:
    def __init__(self, client: discord.Client, guilds: Collection[int]) -> None:
        self._client = client
        self._guilds = guilds
        self._quoter = Quoter(client, People(client, guilds))

    async def find(self, link: str, here: Thread) -> Place | None:
        with discord_errors():
            if link.startswith("#"):
                return await self._channel_named(link[1:])
            found = _LINK.fullmatch(link)
            if not found:
                return None
            if channel_key(int(found["place"])) == here.channel:
                return Place(here.channel, message=found["message"])
            linked = await self._client.fetch_channel(int(found["place"]))
        if isinstance(linked, discord.Thread):
            return Place(channel_key(linked.parent_id), str(linked.id), found["message"], linked.is_private())
        return Place(channel_key(linked.id), message=found["message"])

    async def name_of(self, channel: str) -> str | None:
        with suppress(ChatError), discord_errors():
            name = getattr(await self._client.fetch_channel(channel_id(channel)), "name", None)
            return f"#{name}" if name else None
        return None

    async def may_read(self, place: Place, user: str) -> bool:
        with discord_errors():
            server = getattr(await self._client.fetch_channel(channel_id(place.channel)), "guild", None)
            if not server or server.id not in self._guilds:
                return False
            guild = await self._client.fetch_guild(server.id, with_counts=False)  # Only this has the roles.
            channel = await guild.fetch_channel(channel_id(place.channel))
            try:
                granted = channel.permissions_for(await guild.fetch_member(int(user)))
                if place.thread and place.is_private_thread and not granted.manage_threads:
                    await self._client.http.get_thread_member(int(place.thread), int(user))
            except discord.NotFound:
                return False
        return granted.view_channel and granted.read_message_history

    async def read(self, place: Place) -> list[Said]:
        holder = self._client.get_partial_messageable(int(place.thread or channel_id(place.channel)))
        with reading_errors():
            linked = [await holder.fetch_message(int(place.message))] if place.message else []
            if linked and not place.thread:  # A thread has the id of the message that it grew from.
                replies = self._client.get_partial_messageable(linked[0].id)
                latest = await _latest_in(replies) if linked[0].flags.has_thread else []
            else:
                latest = await _latest_in(holder)
        by_id = {message.id: message for message in [*latest, *linked]}
        shows_links = not (place.thread or place.message)
        return [await self._said(message, shows_links) for _, message in sorted(by_id.items())]

    async def _said(self, message: discord.Message, shows_link: bool) -> Said:
        link = message.jump_url if shows_link and message.flags.has_thread else None
        return Said(await self._quoter.whole(message), message.created_at, link)

    async def _channel_named(self, name: str) -> Place | None:
        for guild in self._guilds:
            for channel in await self._client.http.get_all_guild_channels(guild):
                if name in (channel["name"], channel["id"]):
                    return Place(channel_key(int(channel["id"])))
        return None


async def _latest_in(place: discord.PartialMessageable) -> list[discord.Message]:
    messages = []
    async for message in place.history(limit=MAX_MESSAGES):
        if message.type is not discord.MessageType.thread_starter_message:
            messages.append(message)
        elif message.reference and isinstance(message.reference.resolved, discord.Message):
            messages.append(message.reference.resolved)
    return messages
