"""Turns Discord's messages into the core's, whether they come live or are read back."""

import re
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Literal

import discord
from cachetools import LRUCache

from bots.discord.parts import title_of
from bots.discord.places import Places, channel_key, seen_by
from bots.discord.quotes import Quoter, Target, attachments, is_from_a_bot, own_mention
from bots.discord.threads import Threads
from bots.discord.tokens import own_words
from core.chat.inbound.commands import STOP, command_in, command_meant
from core.chat.inbound.incoming import BotPost, Incoming
from core.values import Quote

_HUMAN_MESSAGE_TYPES = (discord.MessageType.default, discord.MessageType.reply)
_COMMENT_DELAY = timedelta(minutes=1)
_MAX_FORWARDS = 500


class Reader:
    def __init__(self, quoter: Quoter, places: Places, threads: Threads) -> None:
        self._quoter = quoter
        self._places = places
        self._threads = threads
        # This holds each person's last forward in each channel.
        self._forwards: LRUCache[tuple[int, int], discord.Message] = LRUCache(_MAX_FORWARDS)

    def is_own(self, message: discord.Message) -> bool:
        return message.author.id == self._quoter.bot

    async def read(self, message: discord.Message) -> Incoming | None:
        """Returns None for a message that is no concern of the bot's."""
        if self.is_own(message) or message.type is discord.MessageType.thread_starter_message:
            return None
        place = message.channel.id
        thread = await self._places.thread(place) if message.guild else None
        said = await self._incoming(message, thread)
        if thread:
            self._threads.note_open(said.thread)
            return said
        is_for_the_bot = said.to == "bot" or (said.to is None and _may_be_a_command(said.text))
        if not self._places.has_threads(place):
            return said if is_for_the_bot else replace(said, to="someone else")
        if said.bot:
            return replace(said, thread=said.ref)
        if not is_for_the_bot:
            if message.message_snapshots:
                self._forwards[place, message.author.id] = message
            return None
        if not message.flags.has_thread:
            self._threads.expect(said.ref, said.text)
        return replace(said, thread=said.ref, quotes=(*await self._commented_forward(message), *said.quotes))

    async def as_quote(self, message: discord.Message) -> Quote:
        return await self._quoter.whole(message)

    async def _read_alert(self, message: discord.Message) -> Quote:
        alert = await self.as_quote(message)
        if not message.flags.has_thread:
            self._threads.expect(str(message.id), alert.text)
        return alert

    async def _incoming(self, message: discord.Message, thread: discord.Thread | None) -> Incoming:
        channel = thread.parent_id if thread else message.channel.id
        said = Incoming(
            channel=channel_key(channel),
            thread=str(message.channel.id),
            ref=str(message.id),
            sent_at=message.id,  # Ids grow with time.
            user=str(message.author.id),
            text="",
            to="someone else",
            seen_by=seen_by(message.guild, channel),
            in_private_thread=bool(thread and thread.is_private()),
        )
        if is_from_a_bot(message):
            ids = filter(None, (message.author.id, message.webhook_id, message.application_id))
            return replace(said, bot=BotPost(frozenset(map(str, ids)), partial(self._read_alert, message)))
        if message.type not in _HUMAN_MESSAGE_TYPES:
            return said  # The core asks for its words if it ever needs them.
        text = await self._quoter.text(message)
        target = None if command_in(text) else await self._quoter.target(message)
        said = replace(said, text=text, to=_addressee(message, target, self._quoter.bot), files=attachments(message))
        may_be_a_request = said.to == "bot" or (thread and said.to is None)
        if command_in(text) or not may_be_a_request:
            return said
        quotes = await self._quoter.parts(message)
        if target:
            quotes.insert(0, await self._quoter.replied_to(target))
        if thread and thread.id == message.id:
            quotes.insert(0, title_of(thread))
        return replace(said, quotes=tuple(quotes))

    async def _commented_forward(self, message: discord.Message) -> list[Quote]:
        """A forward has no text of its own. Discord sends what is written with it as the next message."""
        forward = self._forwards.get((message.channel.id, message.author.id))
        if forward and forward.id < message.id and message.created_at - forward.created_at < _COMMENT_DELAY:
            return await self._quoter.parts(forward)
        return []


def _may_be_a_command(text: str) -> bool:
    return bool(command_in(text)) or command_meant(text) == STOP


def _addressee(message: discord.Message, target: Target | None, bot: int) -> Literal["bot", "someone else"] | None:
    mention = own_mention(message, bot)
    replied_to = target.author if isinstance(target, discord.Message) else None
    is_pinged = any(user.id == bot for user in message.mentions) and not message.message_snapshots
    pings_bot = is_pinged and not re.search(mention, message.content)  # A reply can ping with no mention in its text.
    if not message.guild or pings_bot or re.search(mention, own_words(message.content)):
        return "bot"
    if message.content.lstrip().startswith("<@"):
        return "someone else"
    if replied_to and replied_to.id == bot:
        return "bot"
    if replied_to and not replied_to.bot and replied_to.id != message.author.id:
        return "someone else"
    return None
