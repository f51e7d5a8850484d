"""Turns Slack's messages into the core's, in the same way whether they arrive live or are read back."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal
from weakref import WeakValueDictionary

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.conversations import microseconds
from bots.slack.credentials import Identity
from bots.slack.people import People
from bots.slack.reading.blocks import Node, lines
from bots.slack.reading.content import own_words, parts_of, typed_text
from bots.slack.reading.directory import Directory
from bots.slack.reading.markup import decode, quoted, unnamed_in, without_quotes
from core.chat.inbound.commands import STOP, command_in
from core.chat.inbound.incoming import BotPost, Incoming, SeenBy
from core.values import Quote

_WRITTEN_BY_PEOPLE = (None, "file_share", "thread_broadcast", "me_message")  # Slack or an app writes the others.
_ABOUT_OTHER_MESSAGES = ("message_changed", "message_deleted", "message_replied")


class Reader:
    def __init__(self, client: AsyncWebClient, identity: Identity, people: People) -> None:
        self._identity = identity
        self._people = people
        self._directory = Directory(client, people)
        self._mention = re.compile(rf"<@{re.escape(identity.user)}(?:\|[^>]*)?>")
        self._thread_locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    async def incoming(self, event: Node) -> Incoming | None:
        """A mention comes as both `message` and `app_mention`. This reads only the content, so both mean the same."""
        if event.get("subtype") in _ABOUT_OTHER_MESSAGES or self._is_own(event):
            return None
        words = self._request_in(event)
        message = Incoming(
            channel=f"slack:{event['channel']}",
            thread=event.get("thread_ts") or event["ts"],
            ref=event["ts"],
            sent_at=microseconds(event["ts"]),
            user=event.get("user") or event.get("bot_id") or "",
            text=decode(words, {}).strip(),
            to=self._addressee(event),
            seen_by=_seen_by(event),
            bot=BotPost(_bot_ids(event), partial(self.as_quote, event)) if event.get("bot_id") else None,
        )
        if not _may_be_a_request(message):
            return message
        # While Slack is asked about one message, the next must not overtake it.
        async with self._thread_locks.setdefault((message.channel, message.thread), asyncio.Lock()):
            [parts] = await self._parts([event])
            names = await self._names(parts)
        own, *others = parts
        quotes = tuple(_decoded(part, names) for part in others)
        return replace(message, text=decode(words, names).strip(), files=own.files, quotes=quotes)

    async def as_quotes(self, messages: Sequence[Node]) -> list[Quote]:
        """Returns one quote for each message that is not the bot's own."""
        return await self.quote_all([message for message in messages if not self._is_own(message)])

    async def as_quote(self, message: Node) -> Quote:
        [quote] = await self.quote_all([message])
        return quote

    async def quote_all(self, messages: Sequence[Node]) -> list[Quote]:
        wholes = [_joined(parts) for parts in await self._parts(messages)]
        names = await self._names(wholes)
        return [
            Quote(
                author=await self._author(message), text=decode(whole.text, names), files=whole.files, ref=message["ts"]
            )
            for message, whole in zip(messages, wholes, strict=True)
        ]

    def is_altered(self, before: Node, after: Node) -> bool:
        """Slack also reports a change for a new reply or a finished thumbnail."""
        return not self._is_own(after) and parts_of(before, {}) != parts_of(after, {})

    def _is_own(self, message: Node) -> bool:
        return message.get("user") == self._identity.user or message.get("bot_id", "") == self._identity.bot

    def _request_in(self, event: Node) -> str:
        """A table that is pasted beside a command is no part of the command."""
        typed = self._without_address(typed_text(event))
        return typed if command_in(typed) else self._without_address(own_words(event))

    def _without_address(self, markup: str) -> str:
        words = markup.strip()
        if leading := self._mention.match(words):
            words = re.sub(r"^[:,]", "", words[leading.end() :])
        return re.sub(rf"{self._mention.pattern}\Z", "", words)

    def _addressee(self, event: Node) -> Literal["bot", "someone else"] | None:
        if event.get("subtype") not in _WRITTEN_BY_PEOPLE or event.get("bot_id") or not event.get("user"):
            return "someone else"
        words = without_quotes(own_words(event)).lstrip()
        if self._mention.search(words) or _seen_by(event) == "its sender":
            return "bot"
        return "someone else" if words.startswith(("<@", "<!subteam")) else None

    async def _parts(self, messages: Sequence[Node]) -> list[list[Quote]]:
        parts = [parts_of(message, {}) for message in messages]
        files = [file for of_message in parts for part in of_message for file in part.files]
        details = await self._directory.files(file.id for file in files if file.id and not file.url)
        return [parts_of(message, details) for message in messages] if details else parts

    async def _names(self, parts: Sequence[Quote]) -> dict[str, str]:
        return await self._directory.names(each for part in parts for each in unnamed_in(part.author + part.text))

    async def _author(self, message: Node) -> str:
        if self._is_own(message):
            return "shellhand (you)"
        if message.get("bot_id") or not message.get("user"):
            bot_profile = message.get("bot_profile") or {}
            name = message.get("username") or bot_profile.get("name") or "An app"
            return f"{name} (a bot)"
        profile = await self._people.profile(message["user"])
        return profile.person.name if profile.is_member else f"{profile.person.name} (not of this team)"


def _may_be_a_request(message: Incoming) -> bool:
    """Slack is asked nothing about a channel's chatter, and a stop waits for nothing."""
    command = command_in(message.text)
    if message.to == "someone else" or command == STOP:
        return False
    return bool(message.to or message.in_thread or command)


def _bot_ids(event: Node) -> frozenset[str]:
    """Slack shows people only the member's id and the app's."""
    return frozenset(event[key] for key in ("bot_id", "user", "app_id") if event.get(key))


def _seen_by(event: Node) -> SeenBy | None:
    """A mention's own event has no `channel_type`, and a message that is read back may have none."""
    kind = event.get("channel_type")
    if kind == "im" or event["channel"].startswith("D"):
        return "its sender"
    if kind:
        return "the team" if kind == "channel" else "a few"
    return None


def _decoded(part: Quote, names: Mapping[str, str]) -> Quote:
    return Quote(author=decode(part.author, names), text=decode(part.text, names), files=part.files)


def _joined(parts: Sequence[Quote]) -> Quote:
    own, *others = parts
    text = lines([own.text, *(f"[{part.author}]\n{quoted(part.text)}" for part in others)])
    return Quote(author="", text=text, files=tuple(file for part in parts for file in part.files))
