"""Implements the core's `Rooms` for Slack. The bot's own channel takes no scope beyond those that every app has."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import SlackRefusedError, slack_errors, web_client
from bots.slack.conversations import channel_id, replies
from bots.slack.credentials import identify
from bots.slack.people import People
from bots.slack.reading.reader import Reader
from core.errors import ChatError
from core.ports.rooms import MAX_MESSAGES, Place, Said
from core.settings.environment import Settings
from core.values import Thread

_LINK = re.compile(r"https?://[^/\s]+/archives/(?P<channel>\w+)(?:/p(?P<seconds>\d+)(?P<micro>\d{6}))?/?(?:\?\S*)?")
_THREAD = re.compile(r"[?&]thread_ts=(\d+\.\d+)")
_CHANNEL_ID = re.compile(r"[CGD][A-Z0-9]+")
_PAGE_SIZE = 200
_NOT_INVITED = "I am not in that channel. Someone there can /invite me"
_EXPLANATIONS = {
    "missing_scope": "to check who may read another channel, the Slack app needs channels:read and groups:read",
    "not_in_channel": _NOT_INVITED,
    "channel_not_found": _NOT_INVITED,
}


@asynccontextmanager
async def open_slack_rooms(settings: Settings) -> AsyncIterator["SlackRooms"]:
    if not settings.slack_bot_token:
        raise ChatError("this worker has no SLACK_BOT_TOKEN")
    async with web_client(settings.slack_bot_token.get_secret_value(), settings.slack_api_url) as client:
        identity = await identify(client)
        try:
            yield SlackRooms(client, Reader(client, identity, People(client, identity)))
        except SlackRefusedError as error:
            raise ChatError(_EXPLANATIONS.get(error.code, str(error))) from error


class SlackRooms:
    def __init__(self, client: AsyncWebClient, reader: Reader) -> None:
        self._client = client
        self._reader = reader

    async def find(self, link: str, here: Thread) -> Place | None:
        if link.startswith("#"):
            channel = await self._channel_named(link[1:])
            return Place(f"slack:{channel}") if channel else None
        found = _LINK.fullmatch(link)
        if not found:
            return None
        message = f"{found['seconds']}.{found['micro']}" if found["seconds"] else None
        thread = _THREAD.search(link)
        return Place(f"slack:{found['channel']}", thread[1] if thread else message, message)

    async def name_of(self, channel: str) -> str | None:
        with suppress(ChatError), slack_errors():
            about: dict[str, Any] = (await self._client.conversations_info(channel=channel_id(channel)))["channel"]
            return f"#{about['name']}" if about.get("name") else None
        return None

    async def may_read(self, place: Place, user: str) -> bool:
        """Only full members can write to the bot, and they may read any public channel."""
        channel = channel_id(place.channel)
        with slack_errors():
            about: dict[str, Any] = (await self._client.conversations_info(channel=channel))["channel"]
            if about.get("is_private") is False and not about.get("is_im") and not about.get("is_mpim"):
                return True
            async for page in await self._client.conversations_members(channel=channel, limit=_PAGE_SIZE):
                if user in page.get("members", []):
                    return True
        return False

    async def read(self, place: Place) -> list[Said]:
        if place.thread:
            whole = await replies(self._client, place.channel, place.thread)
            first = [each for each in whole[:-MAX_MESSAGES] if each["ts"] in (place.thread, place.message)]
            messages = first + whole[-MAX_MESSAGES:]
        else:
            with slack_errors():
                page = await self._client.conversations_history(channel=channel_id(place.channel), limit=MAX_MESSAGES)
            messages = page["messages"][::-1]
        return [
            Said(quote, datetime.fromtimestamp(float(message["ts"]), UTC), _thread_link(place, message))
            for message, quote in zip(messages, await self._reader.quote_all(messages), strict=True)
        ]

    async def _channel_named(self, name: str) -> str | None:
        """A mention whose name is not known reaches the model as an id."""
        if _CHANNEL_ID.fullmatch(name):
            return name
        with slack_errors():
            types = ["public_channel", "private_channel"]
            async for page in await self._client.users_conversations(types=types, limit=_PAGE_SIZE):
                for channel in page["channels"]:
                    if channel.get("name") == name:
                        return str(channel["id"])
        raise ChatError(_NOT_INVITED)


def _thread_link(place: Place, message: dict[str, Any]) -> str | None:
    if place.thread or not message.get("reply_count"):
        return None
    return f"https://slack.com/archives/{channel_id(place.channel)}/p{message['ts'].replace('.', '')}"
