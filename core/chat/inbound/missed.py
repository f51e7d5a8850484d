"""Picks up what people wrote in the bot's threads while it could not hear."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

import structlog
from tenacity import retry, retry_if_exception_type

from core.chat.inbound import ordering
from core.chat.inbound.history import History
from core.chat.inbound.inbox import Inbox
from core.chat.inbound.incoming import Incoming
from core.errors import ChatError, ChatUnavailableError
from core.store.database import Database
from core.store.transaction import Transaction
from core.values import Thread

logger = structlog.get_logger()


_LOOK_BACK = timedelta(days=7)
_RETRY_SECONDS = 2
_MAX_THREADS = 100  # Slack lets an app read about 50 a minute.


class MissedMessages:
    def __init__(self, database: Database, inbox: Inbox, history: History) -> None:
        self._database = database
        self._inbox = inbox
        self._history = history
        self._readers = asyncio.Semaphore(3)

    async def threads_to_read(self, platform: str) -> Sequence[Thread]:
        since = datetime.now(UTC) - _LOOK_BACK
        return await self._database.run(lambda db: db.threads.recently_active(platform, since, _MAX_THREADS))

    @retry(retry=retry_if_exception_type(ChatUnavailableError))
    async def pick_up(self, thread: Thread) -> None:
        """Each try queues anew for a reader's place, so that threads that keep failing hold up no others."""
        async with self._readers:
            try:
                await self._read(thread)
            except ChatUnavailableError as error:
                # The pause keeps its place, since another thread would only be refused too.
                await asyncio.sleep(error.retry_after or _RETRY_SECONDS)
                raise
            except ChatError as error:
                logger.info("thread not read", cause=str(error))

    async def _read(self, thread: Thread) -> None:
        history = await self._history.of_thread(thread, datetime.now(UTC) - _LOOK_BACK)
        for message in await self._database.run(partial(_missed, thread=thread, history=history)):
            await self._inbox.receive(message)


def _missed(db: Transaction, thread: Thread, history: Sequence[Incoming]) -> list[Incoming]:
    own_entries = db.inbox.of_threads([thread])
    manual_entries = db.inbox.of_threads(db.threads.manual_commands(thread))
    first_seq = db.events.first_message_seq(thread)
    first_question = next((entry for entry in own_entries if entry.seq == first_seq), None)
    return ordering.missed_messages(history, own_entries + manual_entries, first_question)
