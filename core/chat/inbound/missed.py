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
from core.chat.inbound.reactions import Reaction, Reactions
from core.errors import ChatError, ChatUnavailableError
from core.store.database import Database
from core.store.transaction import Transaction
from core.values import Thread

logger = structlog.get_logger()

_LOOK_BACK = timedelta(days=7)
_RETRY_SECONDS = 2
_MAX_THREADS = 100  # Slack lets an app read about 50 a minute.


class MissedMessages:
    def __init__(self, database: Database, inbox: Inbox, reactions: Reactions, history: History) -> None:
        self._database = database
        self._inbox = inbox
        self._reactions = reactions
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

    async def take(self, channel: str, thread_ref: str, history: Sequence[Incoming]) -> None:
        """Takes those of a thread's messages that the bot has not dealt with, and then the 🛑 on any of them."""
        messages = await self._database.run(partial(_missed, channel=channel, thread_ref=thread_ref, history=history))
        needs_stops = partial(_may_be_stopped, channel=channel, thread_ref=thread_ref, missed=messages)
        stops = await self._stops_in(channel, thread_ref) if await self._database.run(needs_stops) else []
        await self._take_stops(stops)  # A 🛑 on an older message must not end a task that these messages begin.
        for message in messages:
            await self._inbox.receive(message)
        await self._take_stops(stops)

    async def _read(self, thread: Thread) -> None:
        history = await self._history.of_thread(thread, datetime.now(UTC) - _LOOK_BACK)
        await self.take(thread.channel, thread.ref, history)

    async def _stops_in(self, channel: str, thread_ref: str) -> Sequence[Reaction]:
        try:
            return await self._history.stops_in(Thread("", channel, thread_ref))
        except ChatError as error:
            logger.info("reactions not read", channel=channel, cause=str(error))
            return []

    async def _take_stops(self, stops: Sequence[Reaction]) -> None:
        for stop in stops:
            if not await self._database.run(partial(_was_heard, reaction=stop)):
                await self._reactions.receive(stop)


def _missed(db: Transaction, channel: str, thread_ref: str, history: Sequence[Incoming]) -> list[Incoming]:
    unknown = [message for message in history if not db.inbox.find(channel, message.ref)]
    thread = db.threads.find(channel, thread_ref)
    if not thread:
        return unknown
    own_entries = db.inbox.of_threads([thread])
    child_entries = db.inbox.of_threads(db.threads.children(thread))
    first_seq = db.events.first_message_seq(thread)
    first_question = next((entry for entry in own_entries if entry.seq == first_seq), None)
    return ordering.sent_after_joining(unknown, own_entries + child_entries, first_question)


def _may_be_stopped(db: Transaction, channel: str, thread_ref: str, missed: Sequence[Incoming]) -> bool:
    """Says whether the thread has a task, or is about to get one. Only then is a request for its 🛑 worth making."""
    needs_no_mention = db.threads.find(channel, thread_ref) is not None
    if any(message.to == "bot" or (needs_no_mention and message.to is None) for message in missed):
        return True
    return any(thread.ref == thread_ref for thread in db.threads.busy(channel))


def _was_heard(db: Transaction, reaction: Reaction) -> bool:
    return db.inbox.has_ref_starting(reaction.channel, reaction.ref_prefix)
