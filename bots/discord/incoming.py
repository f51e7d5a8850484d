"""Turns Discord's messages and emoji into the core's values."""

import re
from typing import Literal

import discord

from core.ports.chat import Emoji
from core.values import Attachment

_MEANINGS: dict[str, Literal["approve", "deny", "stop"]] = {
    "✅": "approve",
    "👍": "approve",
    "❌": "deny",
    "👎": "deny",
    "🛑": "stop",
}
_EMOJI_MODIFIERS = re.compile("[\ufe0f\U0001f3fb-\U0001f3ff]")
# Code is matched first, so that it is left as it is.
_TOKEN = re.compile(
    r"```.*?```|`[^`]+`|<(?P<sigil>@[!&]?|#)(?P<id>\d+)>|<a?(?P<emoji>:\w+:)\d+>|<(?P<url>https?://[^\s>]+)>", re.DOTALL
)


def read_emoji(name: str, user: int) -> Emoji | None:
    meaning = _MEANINGS.get(_EMOJI_MODIFIERS.sub("", name))
    return Emoji(str(user), name, meaning) if meaning else None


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
