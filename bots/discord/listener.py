"""Receives the events of Discord's gateway, and hands them to the core."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from weakref import WeakValueDictionary

import discord
import structlog
import tenacity
from cachetools import LRUCache

from bots.discord.emoji import read_emoji
from bots.discord.incoming import Reader
from bots.discord.parts import fingerprint
from bots.discord.people import People
from bots.discord.places import Places, channel_key
from bots.discord.threads import Threads
from core.chat.inbound.changes import Edit
from core.chat.inbound.reactions import Reaction
from core.desk import Desk
from core.errors import ChatError, ChatUnavailableError, StoreError

logger = structlog.get_logger()

_RETRY_PAUSES_SECONDS = (1, 2, 5, 10, *[30] * 20)
_MAX_FINGERPRINTS = 10_000


class DiscordListener:
    def __init__(
        self, guilds: Collection[int], people: People, places: Places, threads: Threads, reader: Reader, desk: Desk
    ) -> None:
        self._guilds = guilds
        self._people = people
        self._places = places
        self._threads = threads
        self._reader = reader
        self._desk = desk
        self._fingerprints: LRUCache[int, int] = LRUCache(_MAX_FINGERPRINTS)
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    def listen_to(self, client: discord.Client) -> None:
        """Only the raw events fire for messages that are not in the library's cache."""
        for handler in (
            self.on_message,
            self.on_raw_message_edit,
            self.on_raw_message_delete,
            self.on_raw_bulk_message_delete,
            self.on_raw_reaction_add,
            self.on_raw_reaction_remove,
            self.on_raw_thread_delete,
        ):
            client.event(handler)

    async def on_message(self, message: discord.Message) -> None:
        async def receive() -> None:
            if said := await self._reader.read(message):
                self._fingerprints[message.id] = fingerprint(message)
                if message.guild:
                    self._people.remember(message.guild.id, message.author)
                self._desk.previews.expect(said)
                await self._desk.inbox.receive(said)

        await self._in_turn(message, receive)

    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        """Discord also sends this when a link's preview is ready, and for a pin or a new thread."""
        message, place = event.message, event.channel_id

        async def receive() -> None:
            if not self._looks_different(message):
                return
            if thread := message.guild and await self._places.thread(place):
                channel, thread_ref = thread.parent_id, place
            elif not self._places.has_threads(place):
                channel, thread_ref = place, place
            elif message.flags.has_thread or message.id in self._fingerprints:
                channel, thread_ref = place, message.id
            else:
                return
            version = message.edited_at.isoformat() if message.edited_at else None
            read = partial(self._reader.as_quote, message)
            await self._desk.changes.note_edit(
                Edit(channel_key(channel), str(thread_ref), str(message.id), version, read)
            )
            self._fingerprints[message.id] = fingerprint(message)

        if message.id in self._locks and message.embeds:  # The message itself may be waiting for just this.
            await _receive_with_retries(partial(self._offer_preview, message))
        await self._in_turn(message, receive)

    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        await self._note_deletions(event.guild_id, event.channel_id, [event.message_id])

    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        await self._note_deletions(event.guild_id, event.channel_id, event.message_ids)

    async def on_raw_reaction_add(self, event: discord.RawReactionActionEvent) -> None:
        emoji = read_emoji(event.emoji.name, event.user_id)
        sent_at = time.time_ns() // 1000
        if not emoji or (event.guild_id and event.guild_id not in self._guilds):
            return
        if event.guild_id and event.member:
            self._people.remember(event.guild_id, event.member)

        async def receive() -> None:
            channel = await self._channel_of(event.guild_id, event.channel_id)
            taken_back = event.event_type == "REACTION_REMOVE"
            await self._desk.reactions.receive(Reaction(channel, str(event.message_id), emoji, sent_at, taken_back))

        await _receive_with_retries(receive)

    async def on_raw_reaction_remove(self, event: discord.RawReactionActionEvent) -> None:
        await self.on_raw_reaction_add(event)

    async def on_raw_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        self._threads.note_deleted(str(event.thread_id))

    async def _note_deletions(self, guild: int | None, place: int, messages: Collection[int]) -> None:
        async def receive() -> None:
            channel = await self._channel_of(guild, place)
            for message in messages:
                async with self._locks.setdefault(message, asyncio.Lock()):  # It may still be on its way in.
                    await self._desk.changes.note_deletion(channel, str(message))

        if not guild or guild in self._guilds:
            await _receive_with_retries(receive)

    async def _channel_of(self, guild: int | None, place: int) -> str:
        thread = await self._places.thread(place) if guild else None
        return channel_key(thread.parent_id if thread else place)

    async def _offer_preview(self, message: discord.Message) -> None:
        changed = await self._reader.read(message)
        if changed and self._desk.previews.offer(changed):
            self._fingerprints[message.id] = fingerprint(message)

    async def _in_turn(self, message: discord.Message, receive: Callable[[], Awaitable[None]]) -> None:
        """A preview follows its message at once, and must not overtake it."""
        is_served = not message.guild or message.guild.id in self._guilds
        if is_served and not self._reader.is_own(message):
            async with self._locks.setdefault(message.id, asyncio.Lock()):
                await _receive_with_retries(receive)

    def _looks_different(self, message: discord.Message) -> bool:
        if message.id in self._fingerprints:
            return self._fingerprints[message.id] != fingerprint(message)
        return bool(message.edited_at or message.embeds or message.author.bot)


async def _receive_with_retries(receive: Callable[[], Awaitable[None]]) -> None:
    """Retries through an outage, since Discord never sends an event twice."""
    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_type((ChatUnavailableError, StoreError)),
        wait=tenacity.wait_chain(*map(tenacity.wait_fixed, _RETRY_PAUSES_SECONDS)),
        stop=tenacity.stop_after_attempt(len(_RETRY_PAUSES_SECONDS) + 1),
        reraise=True,
    )
    try:
        async for attempt in retrying:
            with attempt:
                await receive()
    except (ChatError, ChatUnavailableError, StoreError) as error:
        logger.error("event not stored", cause=str(error))
