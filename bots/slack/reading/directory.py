"""Asks Slack for what a message gives only as an id. A failure here loses a name, and never the message."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from cachetools import TTLCache
from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import slack_errors
from bots.slack.people import People
from bots.slack.reading.blocks import Node
from core.errors import ChatError, ChatUnavailableError

_Answer = TypeVar("_Answer")

_WAIT_SECONDS = 2  # Slack wants an event acknowledged in three.
_MAX_QUESTIONS = 50  # More would use up the rate limit that the check of a sender needs.
_CACHE_SIZE = 2000
_CACHE_SECONDS = 300


class Directory:
    def __init__(self, client: AsyncWebClient, people: People) -> None:
        self._client = client
        self._people = people
        self._names: TTLCache[str, str] = TTLCache(_CACHE_SIZE, _CACHE_SECONDS)

    async def names(self, mentions: Iterable[str]) -> dict[str, str]:
        known = {mention: self._names.get(mention) for mention in mentions}
        unknown = [mention for mention, name in known.items() if name is None]
        found = await _ask_about(unknown, self._name)
        self._names.update(found)
        return {mention: name for mention, name in {**known, **found}.items() if name}

    async def files(self, ids: Iterable[str]) -> dict[str, Node]:
        found = await _ask_about(list(dict.fromkeys(ids)), self._file)
        return {file_id: file for file_id, file in found.items() if file}

    async def _name(self, mention: str) -> str:
        if mention.startswith("@"):
            return (await self._people.profile(mention[1:])).person.name
        # A refusal is remembered too, since an app without the optional scopes would get one every time.
        with suppress(ChatError), slack_errors():
            if mention.startswith("#"):
                channel: Node = (await self._client.conversations_info(channel=mention[1:])).get("channel", {})
                return str(channel.get("name") or "")
            groups: list[Node] = (await self._client.usergroups_list()).get("usergroups", [])
            self._names.update({f"!subteam^{group['id']}": group.get("handle", "") for group in groups})
        return self._names.get(mention, "")

    async def _file(self, file_id: str) -> Node:
        with slack_errors():
            file: Node = (await self._client.files_info(file=file_id)).get("file", {})
        return file


async def _ask_about(ids: list[str], ask: Callable[[str], Awaitable[_Answer]]) -> dict[str, _Answer]:
    """Returns the answers that come in time. The last ids matter most, since they are of the latest messages."""
    answers = {}

    async def note_answer(key: str) -> None:
        with suppress(ChatError, ChatUnavailableError, TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                answers[key] = await ask(key)

    await asyncio.gather(*map(note_answer, ids[-_MAX_QUESTIONS:]))
    return answers
