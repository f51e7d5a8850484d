"""Says what an emoji on a message means to the bot."""

import re
from collections.abc import Collection
from typing import Literal

import discord

from core.ports.chat import Emoji

_Meaning = Literal["approve", "deny", "stop"]

_MEANINGS: dict[str, _Meaning] = {"✅": "approve", "👍": "approve", "❌": "deny", "👎": "deny", "🛑": "stop"}
_MODIFIERS = re.compile("[\ufe0f\U0001f3fb-\U0001f3ff]")


def read_emoji(name: str, user: int) -> Emoji | None:
    meaning = _meaning(name)
    return Emoji(str(user), name, meaning) if meaning else None


async def emoji_on(message: discord.Message, meanings: Collection[_Meaning]) -> list[Emoji]:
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


def _meaning(name: str) -> _Meaning | None:
    return _MEANINGS.get(_MODIFIERS.sub("", name))
