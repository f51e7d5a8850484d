"""Receives the events of Discord's gateway, and hands them to the core."""

import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from datetime import datetime

import discord
import structlog
import tenacity

from bots.discord.api import discord_errors
from bots.discord.chat import DiscordChat
from bots.discord.incoming import addressee, attachments, read_emoji, typed_text
from bots.discord.people import People
from core.chat.inbound.commands import command_in
from core.chat.inbound.incoming import Incoming, SeenBy
from core.chat.inbound.reactions import Reaction
from core.desk import Desk
from core.errors import ChatError, ChatUnavailableError, StoreError
from core.values import Thread

logger = structlog.get_logger()

_HUMAN_MESSAGE_TYPES = (discord.MessageType.default, discord.MessageType.reply)
_RETRY_PAUSES_SECONDS = (1, 2, 5, 10, *[30] * 20)


class DiscordListener:
    def __init__(self, client: discord.Client, guilds: Collection[int], people: People, chat: DiscordChat, desk: Desk):
        self._client = client
        self._guilds = guilds
        self._people = people
        self._chat = chat
        self._desk = desk
        self._parents: dict[int, int | None] = {}
        self._private_threads: set[int] = set()
        # Only the raw events fire for messages that are not in the library's cache.
        for handler in (
            self.on_message,
            self.on_raw_reaction_add,
            self.on_raw_reaction_remove,
            self.on_raw_thread_delete,
        ):
            client.event(handler)

    async def on_message(self, message: discord.Message) -> None:
        is_served = not message.guild or message.guild.id in self._guilds
        if is_served and _is_from_a_person(message):
            await _receive_with_retries(lambda: self._receive(message))

    async def on_raw_reaction_add(self, event: discord.RawReactionActionEvent) -> None:
        emoji = read_emoji(event.emoji.name, event.user_id)
        sent_at = time.time_ns() // 1000
        if not emoji or (event.guild_id and event.guild_id not in self._guilds):
            return
        if event.guild_id and event.member:
            self._people.remember(event.guild_id, event.member)

        async def receive() -> None:
            parent = await self._parent_of(event.channel_id) if event.guild_id else None
            taken_back = event.event_type == "REACTION_REMOVE"
            channel = f"discord:{parent or event.channel_id}"
            await self._desk.reactions.receive(Reaction(channel, str(event.message_id), emoji, sent_at, taken_back))

        await _receive_with_retries(receive)

    async def on_raw_reaction_remove(self, event: discord.RawReactionActionEvent) -> None:
        await self.on_raw_reaction_add(event)

    async def on_raw_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        self._chat.deleted.add(str(event.thread_id))

    async def of_thread(self, thread: Thread, since: datetime) -> list[Incoming]:
        channel = int(thread.channel.removeprefix("discord:"))
        guild = getattr(self._client.get_channel(channel), "guild", None)
        place = self._client.get_partial_messageable(int(thread.ref), guild_id=guild and guild.id)
        with discord_errors("read_message_history"):
            found = [message async for message in place.history(limit=100) if _is_from_a_person(message)]
        said = [self._incoming(message, channel, place.id) for message in reversed(found) if message.created_at > since]
        return [each for each in said if place.id != channel or _is_for_the_bot(each)]

    async def _receive(self, message: discord.Message) -> None:
        channel = thread = message.channel.id
        said = self._incoming(message, channel, thread)
        if message.guild:
            self._people.remember(message.guild.id, message.author)
            if parent := await self._parent_of(channel):
                channel = parent
                self._chat.thread_exists(str(thread))
            elif not _is_for_the_bot(said):
                return
            elif isinstance(self._client.get_channel(channel), discord.TextChannel):
                thread = message.id
                self._chat.expect_thread(str(thread), said.text)
        incoming = self._incoming(message, channel, thread)
        await self._desk.inbox.receive(replace(incoming, in_private_thread=thread in self._private_threads))

    def _incoming(self, message: discord.Message, channel: int, thread: int) -> Incoming:
        assert self._client.user
        bot = self._client.user.id
        return Incoming(
            channel=f"discord:{channel}",
            thread=str(thread),
            ref=str(message.id),
            sent_at=message.id,  # Ids grow with time.
            user=str(message.author.id),
            text=typed_text(message, bot),
            to=addressee(message, bot),
            files=attachments(message),
            seen_by=self._seen_by(message, channel),
        )

    def _seen_by(self, message: discord.Message, channel: int) -> SeenBy | None:
        """Discord calls a channel private when it is hidden from @everyone."""
        if not message.guild:
            return "its sender"
        found = message.guild.get_channel(channel)
        if not found:
            return None
        return "the team" if found.permissions_for(message.guild.default_role).view_channel else "a few"

    async def _parent_of(self, channel: int) -> int | None:
        """Returns the id of the channel that a thread is in, or None if this channel is not a thread."""
        if channel not in self._parents:
            with discord_errors():
                found = self._client.get_channel(channel) or await self._client.fetch_channel(channel)
            if isinstance(found, discord.Thread) and found.is_private():
                self._private_threads.add(channel)
            self._parents[channel] = found.parent_id if isinstance(found, discord.Thread) else None
        return self._parents[channel]


def _is_for_the_bot(said: Incoming) -> bool:
    """Outside a thread, the bot takes only its commands and the messages that address it."""
    return said.to == "bot" or bool(command_in(said.text))


def _is_from_a_person(message: discord.Message) -> bool:
    return not message.author.bot and message.type in _HUMAN_MESSAGE_TYPES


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
