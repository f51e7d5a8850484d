"""Says what an emoji on a message means to the bot."""

import re
from collections.abc import Collection

import discord

from core.ports.chat import Emoji, Meaning

_MODIFIERS = re.compile("[\ufe0f\U0001f3fb-\U0001f3ff]")
# The bot offers these itself.
OFFERED: dict[Meaning, str] = {"approve": "✅", "deny": "❌", "repeat": "🔁"}
OFFERED.update((number, f"{number}\ufe0f\u20e3") for number in range(1, 10))
_MEANINGS: dict[str, Meaning] = {
    **{_MODIFIERS.sub("", emoji): meaning for meaning, emoji in OFFERED.items()},
    "👍": "approve",
    "👎": "deny",
    "🛑": "stop",
}


def read_emoji(name: str, user: int) -> Emoji | None:
    meaning = _meaning(name)
    return Emoji(str(user), name, meaning) if meaning else None


async def emoji_on(message: discord.Message, meanings: Collection[Meaning]) -> list[Emoji]:
    """Asks who added each emoji that has one of these meanings. Discord lists super reactions apart."""
    found = []
    for reaction in message.reactions:
        name = str(reaction.emoji)
        meaning = _meaning(name)
        if meaning and meaning in meanings:
            users = [user async for user in reaction.users()]
            if reaction.burst_count:
                users += [user async for user in reaction.users(type=discord.ReactionType.burst)]
            found += [Emoji(str(user.id), name, meaning) for user in users]
    return found


def _meaning(name: str) -> Meaning | None:
    return _MEANINGS.get(_MODIFIERS.sub("", name))
