"""Picks up what was sent outside the bot's threads while it could not hear: new mentions, and a channel's `!stop`."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog
from tenacity import retry, retry_if_exception_type, wait_fixed

from core.chat.inbound.history import History
from core.chat.inbound.incoming import Incoming
from core.chat.inbound.missed import RETRY_SECONDS, MissedMessages
from core.errors import ChatError, ChatUnavailableError, StoreError
from core.store.database import Database
from core.store.transaction import Transaction

logger = structlog.get_logger()

_LOOK_BACK = timedelta(days=1)  # An older request may no longer be wanted.
_CHECK_SECONDS = 30
_UNNOTICED_OUTAGE = timedelta(minutes=1)  # A connection can be dead for this long before its library knows.


class MissedInChannels:
    """The database has the time up to which everything is known to have been heard. Channels are read from there on."""

    def __init__(self, database: Database, platform: str, history: History, missed: MissedMessages) -> None:
        self._database = database
        self._platform = platform
        self._history = history
        self._missed = missed
        self._fact = f"{platform}_heard_until"
        self._is_due = asyncio.Event()
        self._unread: list[str] = []

    def read_all_soon(self) -> None:
        self._is_due.set()

    async def keep_reading(self) -> None:
        while True:
            try:
                await self._read_or_wait()
            except ChatUnavailableError as error:
                await asyncio.sleep(error.retry_after or RETRY_SECONDS)
            except StoreError:
                await asyncio.sleep(RETRY_SECONDS)

    @retry(retry=retry_if_exception_type(ChatUnavailableError), wait=wait_fixed(RETRY_SECONDS))
    async def read_now(self, channel: str) -> None:
        await self._read(channel)

    async def _read(self, channel: str) -> None:
        since = max(await self._database.run(self._heard_until), datetime.now(UTC) - _LOOK_BACK)
        try:
            by_thread: dict[str, list[Incoming]] = defaultdict(list)
            for message in await self._history.of_channel(channel, since):
                by_thread[message.thread].append(message)
            for thread_ref, history in by_thread.items():
                await self._missed.take(channel, thread_ref, history)
        except ChatError as error:
            logger.info("channel not read", channel=channel, cause=str(error))

    async def _read_or_wait(self) -> None:
        if self._is_due.is_set():
            await self._list_channels()
        elif self._unread:
            channel = self._unread.pop(0)
            self._unread.append(channel)  # If it fails, the others go first.
            await self._read(channel)
            self._unread.remove(channel)
        else:
            await self._note_hearing()

    async def _list_channels(self) -> None:
        await self._database.run(self._heard_until)  # At the first start, this sets it.
        known = await self._database.run(lambda db: db.threads.channels(self._platform))
        try:
            listed = await self._history.channels()
        except ChatError as error:
            logger.info("channels not listed", cause=str(error))
            listed = []
        self._unread = list(dict.fromkeys([*self._unread, *known, *listed]))
        self._is_due.clear()

    async def _note_hearing(self) -> None:
        """Moves the time on, if the connection lasts until the next check."""
        heard_until = datetime.now(UTC) - _UNNOTICED_OUTAGE
        was_connected = await self._history.is_connected()
        with suppress(TimeoutError):
            async with asyncio.timeout(_CHECK_SECONDS):
                await self._is_due.wait()
        is_unbroken = was_connected and await self._history.is_connected() and not self._is_due.is_set()
        if is_unbroken and heard_until > await self._database.run(self._heard_until):
            await self._database.run(lambda db: db.facts.set(self._fact, heard_until.isoformat()))

    def _heard_until(self, db: Transaction) -> datetime:
        """What was sent before the bot's first start was not meant for it."""
        first_value = db.threads.last_active_on(self._platform) or datetime.now(UTC)
        return datetime.fromisoformat(db.facts.set_default(self._fact, first_value.isoformat()))
