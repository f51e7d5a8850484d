"""Picks up what was sent outside the bot's threads while it could not hear: new mentions, and a channel's `!stop`."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog

from core.chat.inbound.commands import STOP, command_in
from core.chat.inbound.history import History
from core.chat.inbound.incoming import Incoming
from core.chat.inbound.missed import MissedMessages
from core.errors import ChatError, ChatUnavailableError, StoreError
from core.store.database import Database
from core.store.transaction import Transaction

logger = structlog.get_logger()

_LOOK_BACK = timedelta(days=1)  # An older request may no longer be wanted.
_CHECK_SECONDS = 30
_FIRST_PAUSE_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 300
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

    def read_all_soon(self) -> None:
        self._is_due.set()

    async def keep_reading(self) -> None:
        while True:
            self._is_due.clear()
            try:
                await self._read_all()
                while not self._is_due.is_set():
                    await self._note_hearing()
            except StoreError:
                await asyncio.sleep(_FIRST_PAUSE_SECONDS)

    async def read_now(self, channel: str) -> None:
        """Tasks wait for this, so it tries only twice. `keep_reading` goes on trying."""
        if not await self._read(channel):
            await self._read(channel)

    async def _read_all(self) -> None:
        """Ends when all is read, or a new round is due. A failure may last for good, so the pauses grow."""
        await self._database.run(self._heard_until)  # At the first start, this sets it.
        known = await self._database.run(lambda db: db.threads.channels(self._platform))
        listed = None
        read = set()
        pause = _FIRST_PAUSE_SECONDS
        while not self._is_due.is_set():
            if listed is None:
                listed = await self._list_channels()
            channels = dict.fromkeys([*known, *(listed or ())])
            for channel in channels:
                if channel not in read and not self._is_due.is_set() and await self._read(channel):
                    read.add(channel)
            if listed is not None and read.issuperset(channels):
                return
            await self._pause(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    async def _list_channels(self) -> Sequence[str] | None:
        """Returns None if it is worth another try."""
        try:
            return await self._history.channels()
        except (ChatError, ChatUnavailableError) as error:
            logger.info("channels not listed", cause=str(error))
            return None if isinstance(error, ChatUnavailableError) else []

    async def _read(self, channel: str) -> bool:
        """Returns False if it is worth another try."""
        since = max(await self._database.run(self._heard_until), datetime.now(UTC) - _LOOK_BACK)
        try:
            for thread_ref, history in _by_thread(await self._history.of_channel(channel, since)).items():
                await self._missed.take(channel, thread_ref, history)
        except ChatUnavailableError as error:
            logger.info("channel not read yet", channel=channel, cause=str(error))
            await asyncio.sleep(error.retry_after or 0)  # Any other channel would only be refused too.
            return False
        except ChatError as error:
            logger.info("channel not read", channel=channel, cause=str(error))
        except StoreError:
            raise
        except Exception:  # It would fail again each time, and hold up every task.
            logger.exception("channel not read", channel=channel)
        return True

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._is_due.wait()

    async def _note_hearing(self) -> None:
        """Moves the time on, if the connection lasts until the next check."""
        heard_until = datetime.now(UTC) - _UNNOTICED_OUTAGE
        was_connected = await self._history.is_connected()
        await self._pause(_CHECK_SECONDS)
        is_unbroken = was_connected and await self._history.is_connected() and not self._is_due.is_set()
        if is_unbroken and heard_until > await self._database.run(self._heard_until):
            await self._database.run(lambda db: db.facts.set(self._fact, heard_until.isoformat()))

    def _heard_until(self, db: Transaction) -> datetime:
        """What was sent before the bot's first start was not meant for it."""
        first_value = db.threads.last_active_on(self._platform) or datetime.now(UTC)
        return datetime.fromisoformat(db.facts.set_default(self._fact, first_value.isoformat()))


def _by_thread(messages: Sequence[Incoming]) -> dict[str, list[Incoming]]:
    """A channel's `!stop` goes first, so that the requests that it ends are stopped before they begin."""
    stops = [message for message in messages if not message.in_thread and command_in(message.text) == STOP]
    by_thread: dict[str, list[Incoming]] = {stop.thread: [] for stop in stops}
    for message in messages:
        by_thread.setdefault(message.thread, []).append(message)
    return by_thread
