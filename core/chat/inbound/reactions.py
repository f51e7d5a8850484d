"""What people's emoji mean: a stop, or a vote on an approval card."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial

import structlog

from core.chat.inbound.access import Access
from core.chat.inbound.unstored import Unstored
from core.errors import ChatError, ChatUnavailableError
from core.events import ApprovalRequested, Voted
from core.ports.chat import Chat, Emoji
from core.ports.dispatcher import Dispatcher
from core.store.arrivals import Arrival, Arrivals
from core.store.database import urgently
from core.store.deliveries import Deliveries, Slot
from core.store.threads import Threads
from core.thread.log import Log
from core.values import Thread

logger = structlog.get_logger()

_POSTING_SECONDS = 2


@dataclass(frozen=True)
class Reaction:
    channel: str
    message: str  # The ref of the message that it is on.
    emoji: Emoji
    sent_at: int
    taken_back: bool = False

    def arrival(self, thread: Thread, sent_at: int) -> Arrival:
        ref = f"{self.message}/{self.emoji.user}/{self.emoji.name}/{self.sent_at}/{self.taken_back}"
        return Arrival(self.channel, thread.ref, ref, sent_at)


class Reactions:
    def __init__(
        self, chat: Chat, threads: Threads, access: Access, dispatcher: Dispatcher, unstored: Unstored
    ) -> None:
        self._unstored = unstored
        self._chat, self._threads, self._access, self._dispatcher = chat, threads, access, dispatcher
        self._arrivals, self._deliveries = Arrivals(threads.database), Deliveries(threads.database)

    async def receive(self, reaction: Reaction) -> None:
        with urgently():
            is_stop = reaction.emoji.meaning == "stop"
            await self._unstored.receive(reaction, partial(self._receive, reaction), is_stop=is_stop)

    async def _receive(self, reaction: Reaction) -> None:
        if not (thread := await self._thread_of(reaction)):
            return
        # Its message is here already, so it can't have overtaken anything: its time plays no part.
        arrival, emoji = reaction.arrival(thread, sent_at=0), reaction.emoji
        if emoji.meaning == "stop":
            if not reaction.taken_back and (person := await self._access.stopper(arrival, emoji.user)):
                for stopped in await self._arrivals.accept_stop(arrival, person, thread if thread.parent else None):
                    self._dispatcher.interrupt(stopped)
            return
        card = await self._deliveries.event_of(thread, reaction.message)
        if isinstance(card, ApprovalRequested) and (vote := await self._vote(arrival, card, emoji)):
            vote = vote.model_copy(update={"sent_at": reaction.sent_at, "taken_back": reaction.taken_back})
            await self._arrivals.accept_vote(arrival, thread, vote)
            self._dispatcher.wake(thread)

    async def catch_up(self, thread: Thread) -> None:
        """Logs the votes on its open card that were made, or taken back, while the bot was down."""
        log = await Log.load(self._threads, thread)
        if not (approval := log.open_approval):
            return
        _, ref = await self._deliveries.posted(Slot(thread, approval.request.seq))
        try:
            on_card = await self._chat.emoji_on(thread, ref) if ref else []
        except ChatError as error:
            logger.warning("approval card not read", channel=thread.channel, cause=str(error))
            return
        arrival = Arrival(thread.channel, thread.ref, "", 0)
        votes = [await self._vote(arrival, approval.request, emoji) for emoji in on_card if emoji.meaning != "stop"]
        now = {(vote.by.id, vote.emoji): vote for vote in votes if vote}
        gone = [vote for vote in approval.votes if not now.pop((vote.by.id, vote.emoji), None)]
        taken_back = [
            Voted(**vote.model_dump(include={"approval", "by", "emoji", "approves"}), taken_back=True) for vote in gone
        ]
        await log.append(*taken_back, *now.values())
        self._dispatcher.wake(thread)

    async def _vote(self, arrival: Arrival, card: ApprovalRequested, emoji: Emoji) -> Voted | None:
        if not (member := await self._access.approver(arrival, emoji.user)):
            return None
        approves = emoji.meaning == "approve"
        return Voted(approval=card.seq, by=member.person, standing=member.standing, emoji=emoji.name, approves=approves)

    async def _thread_of(self, reaction: Reaction) -> Thread | None:
        """A quick reaction can come before the outbox has heard the id of its own post."""
        deadline = time.monotonic() + _POSTING_SECONDS
        while True:
            is_posting = await self._deliveries.is_posting(reaction.channel)
            thread = await self._arrivals.thread_of(reaction.channel, reaction.message)
            if thread or not is_posting:
                return thread
            if time.monotonic() > deadline:
                raise ChatUnavailableError("a reaction may be on a message that is still being posted")
            await asyncio.sleep(0.02)
