"""Turns Slack's emoji into the core's votes, picks and stops."""

import time
from typing import Any

from bots.slack.conversations import microseconds
from core.chat.inbound.reactions import Reaction
from core.ports.chat import Emoji, Meaning

_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# The bot offers these itself.
NAMES: dict[Meaning, str] = {"approve": "white_check_mark", "deny": "x", "repeat": "repeat"}
NAMES.update(enumerate(_NUMBERS, 1))
_MEANINGS: dict[str, Meaning] = {
    **{name: meaning for meaning, name in NAMES.items()},
    "+1": "approve",
    "thumbsup": "approve",
    "-1": "deny",
    "thumbsdown": "deny",
    "octagonal_sign": "stop",
    "stop_sign": "stop",
}


def emoji_in(message: dict[str, Any]) -> list[Emoji]:
    reactions = message.get("reactions") or ()
    found = (_read_emoji(reaction["name"], user) for reaction in reactions for user in reaction["users"])
    return [emoji for emoji in found if emoji]


def _read_emoji(name: str, user: str) -> Emoji | None:
    meaning = _MEANINGS.get(name.partition("::")[0])
    return Emoji(user, name, meaning) if meaning else None


def read_reaction(event: dict[str, Any]) -> Reaction | None:
    item = event["item"]
    emoji = _read_emoji(event["reaction"], event["user"])
    if not emoji or "ts" not in item:
        return None
    sent_at = microseconds(event.get("event_ts") or str(time.time()))
    return Reaction(f"slack:{item['channel']}", item["ts"], emoji, sent_at, event["type"] == "reaction_removed")
