"""Implements the core's `History` for Slack, which never sends again what it could not deliver within minutes."""

from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime
from typing import Any

import structlog
from slack_sdk.web.async_client import AsyncWebClient
from tenacity import RetryCallState, retry, retry_if_exception, stop_after_attempt

from bots.slack.api import SlackRefusedError, slack_errors
from bots.slack.conversations import channel_id, microseconds, replies
from bots.slack.credentials import Identity
from bots.slack.reactions import emoji_in
from bots.slack.reading.reader import Reader
from core.chat.inbound.incoming import Incoming
from core.chat.inbound.reactions import Reaction
from core.errors import ChatUnavailableError
from core.values import Thread

logger = structlog.get_logger()

_LISTING_SCOPES = {
    "public_channel": "channels:read",
    "private_channel": "groups:read",
    "im": "im:read",
    "mpim": "mpim:read",
}
_PAGE_SIZE = 200
_OLD_MESSAGES = 200  # Slack lists a thread by its first message, so this many older ones are checked for new replies.


def _is_rate_limit(error: BaseException) -> bool:
    return isinstance(error, ChatUnavailableError) and error.retry_after is not None


def _retry_after(state: RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ChatUnavailableError)
    return error.retry_after or 0


# A busy channel takes more calls than Slack allows in a minute, so starting over after a refusal would never end.
_patiently = retry(
    retry=retry_if_exception(_is_rate_limit), wait=_retry_after, stop=stop_after_attempt(5), reraise=True
)


class SlackHistory:
    def __init__(
        self, client: AsyncWebClient, identity: Identity, reader: Reader, is_connected: Callable[[], Awaitable[bool]]
    ) -> None:
        self._client = client
        self._identity = identity
        self._reader = reader
        self._is_connected = is_connected
        self._channel_types: dict[str, str] = {}  # Only a live event says whether its channel is public.

    async def is_connected(self) -> bool:
        return await self._is_connected()

    async def channels(self) -> list[str]:
        types = [kind for kind, scope in _LISTING_SCOPES.items() if scope in self._identity.scopes]
        if not types:
            return []
        with slack_errors():
            pages = await self._client.users_conversations(types=types, exclude_archived=True, limit=_PAGE_SIZE)
            found = [channel async for page in pages for channel in page.get("channels", [])]
        self._channel_types = {f"slack:{channel['id']}": _channel_type(channel) for channel in found}
        return list(self._channel_types)

    async def of_channel(self, channel: str, since: datetime) -> list[Incoming]:
        messages = await self._outside_threads(channel, since)
        active_threads = [message["ts"] for message in messages if _is_after(message.get("latest_reply", "0"), since)]
        for thread in active_threads:
            try:
                messages += await _patiently(replies)(self._client, channel, thread)
            except SlackRefusedError as error:  # It may have been deleted just now.
                logger.info("thread not read", channel=channel, cause=str(error))
        return await self._read(channel, messages, since)

    async def of_thread(self, thread: Thread, since: datetime) -> list[Incoming]:
        return await self._read(thread.channel, await replies(self._client, thread.channel, thread.ref), since)

    async def stops_in(self, thread: Thread) -> list[Reaction]:
        return [
            Reaction(thread.channel, message["ts"], emoji, sent_at=0)
            for message in await replies(self._client, thread.channel, thread.ref)
            for emoji in emoji_in(message)
            if emoji.meaning == "stop"
        ]

    async def _outside_threads(self, channel: str, since: datetime) -> list[dict[str, Any]]:
        messages: list[dict[str, Any]] = []  # The newest comes first.
        cursor = None
        old = 0
        while old < _OLD_MESSAGES:
            page, cursor = await self._page(channel, cursor)
            messages += page
            old += sum(not _is_after(message["ts"], since) for message in page)
            if not cursor:
                break
        return messages

    @_patiently
    async def _page(self, channel: str, cursor: str | None) -> tuple[list[dict[str, Any]], str | None]:
        with slack_errors():
            page = await self._client.conversations_history(
                channel=channel_id(channel), cursor=cursor, limit=_PAGE_SIZE
            )
        return page.get("messages", []), (page.get("response_metadata") or {}).get("next_cursor")

    async def _read(self, channel: str, messages: Iterable[dict[str, Any]], since: datetime) -> list[Incoming]:
        recent = {message["ts"]: message for message in messages if _is_after(message["ts"], since)}
        place = {"channel": channel_id(channel), "channel_type": self._channel_types.get(channel)}
        events = [recent[ts] | place for ts in sorted(recent, key=microseconds)]
        return [incoming for event in events if (incoming := await self._reader.incoming(event))]


def _channel_type(channel: dict[str, Any]) -> str:
    if channel.get("is_im"):
        return "im"
    return "channel" if channel.get("is_private") is False else "group"


def _is_after(ts: str, moment: datetime) -> bool:
    return microseconds(ts) > moment.timestamp() * 1_000_000
