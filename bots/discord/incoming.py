"""Turns Discord's messages into the core's, whether they come live or are read back."""

import re
from dataclasses import replace
from typing import Literal

import discord

from bots.discord.places import Places, channel_key, seen_by
from bots.discord.threads import Threads
from core.chat.inbound.commands import command_in
from core.chat.inbound.incoming import Incoming
from core.values import Attachment

_HUMAN_MESSAGE_TYPES = (discord.MessageType.default, discord.MessageType.reply)
# Code is matched first, so that it is left as it is.
_TOKEN = re.compile(
    r"```.*?```|`[^`]+`|<(?P<sigil>@[!&]?|#)(?P<id>\d+)>|<a?(?P<emoji>:\w+:)\d+>|<(?P<url>https?://[^\s>]+)>", re.DOTALL
)


class Reader:
    def __init__(self, bot: int, places: Places, threads: Threads) -> None:
        self._bot = bot
        self._places = places
        self._threads = threads

    async def read(self, message: discord.Message) -> Incoming | None:
        """Returns None for a message that is no concern of the bot's."""
        if message.author.bot or message.type not in _HUMAN_MESSAGE_TYPES:
            return None
        thread = await self._places.thread(message.channel.id) if message.guild else None
        channel = thread.parent_id if thread else message.channel.id
        said = Incoming(
            channel=channel_key(channel),
            thread=str(message.channel.id),
            ref=str(message.id),
            sent_at=message.id,  # Ids grow with time.
            user=str(message.author.id),
            text=typed_text(message, self._bot),
            to=addressee(message, self._bot),
            files=attachments(message),
            seen_by=seen_by(message.guild, channel),
            in_private_thread=bool(thread and thread.is_private()),
        )
        if thread:
            self._threads.note_open(said.thread)
        elif said.to != "bot" and not command_in(said.text):
            return None
        elif self._places.has_threads(channel):
            self._threads.expect(said.ref, said.text)
            return replace(said, thread=said.ref)
        return said


def addressee(message: discord.Message, bot: int) -> Literal["bot", "someone else"] | None:
    mentions_bot = re.search(_own_mention(message, bot), message.content)
    pings_bot = any(user.id == bot for user in message.mentions)  # A reply can ping with no mention in its text.
    if not message.guild or mentions_bot or pings_bot:
        return "bot"
    return "someone else" if message.content.lstrip().startswith("<@") else None


def typed_text(message: discord.Message, bot: int) -> str:
    """Returns what the person typed, with names in place of ids, and without the mention that calls the bot."""
    names = {str(role.id): role.name for role in message.role_mentions}
    if message.guild:
        names |= {str(channel.id): channel.name for channel in message.guild.channels}
    names |= {str(user.id): user.display_name for user in message.mentions}

    def decode(token: re.Match[str]) -> str:
        if token["sigil"]:
            return token["sigil"][0] + names.get(token["id"], token["id"])
        return token["emoji"] or token["url"] or token[0]

    mention = _own_mention(message, bot)
    text = re.sub(rf"^\s*{mention}[:,]?|{mention}\s*$", "", message.content)
    return _TOKEN.sub(decode, text).strip()


def whole_text(message: discord.Message, bot: int) -> str:
    """Alerts from other bots keep most of what they say in embeds."""
    parts = [typed_text(message, bot)]
    if message.author.bot:
        for embed in message.embeds:
            parts += [embed.title or "", embed.description or ""]
            parts += [f"{field.name}: {field.value}" for field in embed.fields]
    return "\n".join(part for part in parts if part)


def attachments(message: discord.Message) -> tuple[Attachment, ...]:
    return tuple(Attachment(name=file.filename, url=file.url, size=file.size) for file in message.attachments)


def _own_mention(message: discord.Message, bot: int) -> str:
    """Returns a pattern for a mention of the bot or its role. Autocomplete often picks the role, by the same name."""
    role = message.guild and message.guild.self_role
    return rf"<@(?:!?{bot}|&{role.id})>" if role else rf"<@!?{bot}>"
