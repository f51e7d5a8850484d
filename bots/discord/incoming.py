"""Discord's messages and emoji as the core's."""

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
_VARIANTS = re.compile("[\ufe0f\U0001f3fb-\U0001f3ff]")
# Code comes first, and is left as it is.
_TOKEN = re.compile(r"```.*?```|`[^`]+`|<(@[!&]?|#)(\d+)>|<a?(:\w+:)\d+>|<(https?://[^\s>]+)>", re.DOTALL)


def read_emoji(name: str, user: int) -> Emoji | None:
    meaning = _MEANINGS.get(_VARIANTS.sub("", name))
    return Emoji(str(user), name, meaning) if meaning else None


def addressee(message: discord.Message, bot: int) -> Literal["bot", "someone else"] | None:
    if (
        not message.guild
        or re.search(_own_mention(message, bot), message.content)
        or bot in (u.id for u in message.mentions)
    ):
        return "bot"
    return "someone else" if message.content.lstrip().startswith("<@") else None


def typed_text(message: discord.Message, bot: int) -> str:
    names = {
        str(each.id): each.name for each in (*message.role_mentions, *(message.guild.channels if message.guild else ()))
    }
    names |= {str(user.id): user.display_name for user in message.mentions}

    def decoded(token: re.Match[str]) -> str:
        return token[1][0] + names.get(token[2], token[2]) if token[1] else token[3] or token[4] or token[0]

    mention = _own_mention(message, bot)
    return _TOKEN.sub(decoded, re.sub(rf"^\s*{mention}[:,]?|{mention}\s*$", "", message.content)).strip()


def whole_text(message: discord.Message, bot: int) -> str:
    """Alerts from other bots keep most of what they say in embeds."""
    parts = [typed_text(message, bot)]
    for embed in message.embeds if message.author.bot else ():
        parts += [
            embed.title or "",
            embed.description or "",
            *(f"{field.name}: {field.value}" for field in embed.fields),
        ]
    return "\n".join(filter(None, parts))


def attachments(message: discord.Message) -> tuple[Attachment, ...]:
    return tuple(Attachment(name=file.filename, url=file.url, size=file.size) for file in message.attachments)


def _own_mention(message: discord.Message, bot: int) -> str:
    """Autocomplete often picks the bot's role, which has the same name."""
    role = message.guild and message.guild.self_role
    return rf"<@(?:!?{bot}|&{role.id})>" if role else rf"<@!?{bot}>"
