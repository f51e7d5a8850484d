"""Reads a Slack thread, and the ids by which Slack places a message."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from slack_sdk.web.async_client import AsyncWebClient

from bots.slack.api import slack_errors


def channel_id(channel: str) -> str:
    return channel.removeprefix("slack:")


def microseconds(ts: str) -> int:
    return int(Decimal(ts) * 1_000_000)


async def replies(client: AsyncWebClient, channel: str, thread: str) -> list[dict[str, Any]]:
    """Returns the thread's first message and its replies, oldest first."""
    messages: dict[str, dict[str, Any]] = {}  # Every page starts with the parent again.
    with slack_errors():
        async for page in await client.conversations_replies(channel=channel_id(channel), ts=thread, limit=200):
            messages |= {message["ts"]: message for message in page.get("messages", [])}
    return list(messages.values())


async def outside_threads(client: AsyncWebClient, channel: str, since: datetime) -> list[dict[str, Any]]:
    with slack_errors():
        pages = await client.conversations_history(channel=channel_id(channel), oldest=f"{since.timestamp():.6f}")
        return [message async for page in pages for message in page.get("messages", [])]
