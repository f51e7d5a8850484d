"""Picks up what people wrote in the bot's threads while it could not hear."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime, timedelta

import structlog

from core.chat.inbound.inbox import Inbox
from core.chat.inbound.incoming import Incoming
from core.errors import ChatError, ChatUnavailableError
from core.store.arrivals import Arrivals
from core.values import Thread

logger = structlog.get_logger()

History = Callable[[Thread, datetime], Awaitable[Sequence[Incoming]]]  # People's messages since then, oldest first.

_LATELY = timedelta(days=7)
_MOST_THREADS = 100  # Slack lets an app read about 50 a minute.


class Missed:
    def __init__(self, arrivals: Arrivals, inbox: Inbox, history: History) -> None:
        self._arrivals, self._inbox, self._history = arrivals, inbox, history
        self._reading = asyncio.Semaphore(3)

    async def threads(self, platform: str) -> list[Thread]:
        return await self._arrivals.lately_active(platform, datetime.now(UTC) - _LATELY, _MOST_THREADS)

    async def pick_up(self, thread: Thread) -> None:
        while not await self._try_to_pick_up(thread):
            continue

    async def _try_to_pick_up(self, thread: Thread) -> bool:
        async with self._reading:
            try:
                said = await self._history(thread, datetime.now(UTC) - _LATELY)
                for incoming in await self._arrivals.unseen(thread, said):
                    await self._inbox.receive(incoming)
            except ChatUnavailableError as error:
                await asyncio.sleep(error.retry_after or 2)  # The others would only be refused too.
                return False
            except ChatError as error:
                logger.info("thread not read", cause=str(error))
        return True
