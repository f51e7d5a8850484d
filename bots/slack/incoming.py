"""Turns Slack's events into the core's messages and reactions."""

import re
import time
from decimal import Decimal
from typing import Any, Literal

from bots.slack.text import decode
from core.chat.inbound.incoming import Incoming, SeenBy
from core.chat.inbound.reactions import Reaction
from core.ports.chat import Emoji
from core.values import Attachment

_HUMAN_SUBTYPES = (None, "file_share", "thread_broadcast")  # An edit starts nothing.
_MEANINGS: dict[str, Literal["approve", "deny", "stop"]] = {
    "white_check_mark": "approve",
    "+1": "approve",
    "thumbsup": "approve",
    "x": "deny",
    "-1": "deny",
    "thumbsdown": "deny",
    "octagonal_sign": "stop",
    "stop_sign": "stop",
}


def microseconds(ts: str) -> int:
    return int(Decimal(ts) * 1_000_000)


def read_message(event: dict[str, Any], bot_user: str) -> Incoming | None:
    """A mention comes as both `message` and `app_mention`. This reads only the text, so both mean the same."""
    user = event.get("user") or event.get("bot_id")
    if event.get("subtype") not in (*_HUMAN_SUBTYPES, "bot_message") or user in (None, bot_user):
        return None
    raw = event.get("text") or ""
    mention = rf"<@{re.escape(bot_user)}(?:\|[^>]*)?>"
    to: Literal["bot", "someone else"] | None = None
    if event.get("bot_id"):
        to = "someone else"
    elif re.search(mention, raw) or event["channel"].startswith("D"):
        to = "bot"
    elif raw.lstrip().startswith(("<@", "<!subteam")):
        to = "someone else"
    words = re.sub(rf"^\s*{mention}[:,]?|{mention}\s*$", "", raw)
    return Incoming(
        channel=f"slack:{event['channel']}",
        thread=event.get("thread_ts") or event["ts"],
        ref=event["ts"],
        sent_at=microseconds(event["ts"]),
        user=str(user),
        text=decode(re.sub(mention, "@shellhand", words)).strip(),
        to=to,
        files=files_in(event),
        seen_by=_seen_by(event),
    )


def _seen_by(event: dict[str, Any]) -> SeenBy | None:
    """Neither a mention's own event nor a message that is read back has a `channel_type`."""
    if event["channel"].startswith("D"):
        return "its sender"
    if kind := event.get("channel_type"):
        return "the team" if kind == "channel" else "a few"
    return None


def files_in(message: dict[str, Any]) -> tuple[Attachment, ...]:
    return tuple(map(_attachment, message.get("files") or ()))


def _attachment(file: dict[str, Any]) -> Attachment:
    url = file.get("url_private_download") or file.get("url_private") or ""
    return Attachment(name=file.get("name") or "file", url=url, size=file.get("size") or 0, id=file.get("id"))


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
