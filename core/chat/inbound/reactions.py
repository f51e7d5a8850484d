"""What people's emoji mean: a stop, a vote on an approval card, or a pick on a question."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial

import structlog

from core.chat.inbound.access import Access
from core.chat.inbound.incoming import Envelope
from core.chat.inbound.intake import Intake
from core.chat.inbound.previews import Previews
from core.chat.inbound.unstored import Unstored
from core.chat.outbound.poster import refusal_logged
from core.errors import ChatError, ChatUnavailableError
from core.events import ApprovalRequested, Asked, Event, Picked, Voted
from core.ports.chat import Chat, Emoji
from core.ports.dispatcher import Dispatcher
from core.settings.channels import Channels
from core.store.database import urgently
from core.store.posts import PostId
from core.store.transaction import Transaction
from core.thread.approval import Approval
from core.thread.log import ThreadLog, ThreadLogs
from core.values import Thread

logger = structlog.get_logger()

_VOTES = ("approve", "deny", "repeat")
_POSTING_SECONDS = 2
_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Reaction:
    channel: str
    message: str  # The ref of the message that the emoji is on.
    emoji: Emoji
    sent_at: int
    taken_back: bool = False

    @property
    def ref_prefix(self) -> str:
        """The start of the ref under which the inbox has this person's emoji, whenever it was added."""
        return f"{self.message}/{self.emoji.user}/{self.emoji.name}/"

    def envelope(self, thread: Thread) -> Envelope:
        ref = f"{self.ref_prefix}{self.sent_at}/{self.taken_back}"
        # Its message is here already, so a reaction can't have overtaken anything, and its time plays no part.
        return Envelope(self.channel, thread.ref, ref, sent_at=0)


class Reactions:
    def __init__(
        self,
        chat: Chat,
        logs: ThreadLogs,
        channels: Channels,
        dispatcher: Dispatcher,
        unstored: Unstored,
        previews: Previews,
    ) -> None:
        self._chat = chat
        self._logs = logs
        self._database = logs.database
        self._dispatcher = dispatcher
        self._unstored = unstored
        self._previews = previews
        self._intake = Intake(logs)
        self._access = Access(chat, logs, dispatcher, channels)

    async def receive(self, reaction: Reaction) -> None:
        is_stop = reaction.emoji.meaning == "stop"
        with urgently():
            await self._unstored.receive(reaction, partial(self._receive, reaction), is_stop=is_stop)

    async def recount(self, thread: Thread) -> None:
        """Logs the votes and picks in the thread that were made, or taken back, while the bot was down."""
        log = await self._logs.open(thread)
        for approval in log.state.open_approvals:
            await self._recount(log, approval)
            self._dispatcher.wake(thread)
        if log.state.task and (question := log.state.task.open_question):
            await self._look_for_picks(log.thread, question.id)

    async def _receive(self, reaction: Reaction) -> None:
        thread = await self._thread_of(reaction)
        if not thread:
            return
        if isinstance(reaction.emoji.meaning, int):
            await self._receive_pick(reaction, thread, reaction.emoji.meaning)
        elif reaction.emoji.meaning != "stop":
            await self._receive_vote(reaction, thread)
        elif not reaction.taken_back:
            await self._receive_stop(reaction, thread)

    async def _receive_stop(self, reaction: Reaction, thread: Thread) -> None:
        envelope = reaction.envelope(thread)
        person = await self._access.stopper(envelope, reaction.emoji.user)
        if not person:
            return
        only = thread if thread.parent_id else None
        for stopped in await self._intake.accept_stop(envelope, person, only):
            self._dispatcher.interrupt(stopped)

    async def _receive_vote(self, reaction: Reaction, thread: Thread) -> None:
        card = await self._database.run(partial(_event_shown_by, thread=thread, ref=reaction.message))
        if not isinstance(card, ApprovalRequested):
            return
        envelope = reaction.envelope(thread)
        if vote := await self._vote_for(reaction.emoji, envelope, card.seq):
            vote = vote.model_copy(update={"sent_at": reaction.sent_at, "taken_back": reaction.taken_back})
            await self._intake.accept_vote(envelope, thread, vote)
            self._dispatcher.wake(thread)

    async def _receive_pick(self, reaction: Reaction, thread: Thread, number: int) -> None:
        asked = await self._database.run(partial(_event_shown_by, thread=thread, ref=reaction.message))
        if reaction.taken_back or not isinstance(asked, Asked) or number > len(asked.options):
            return
        envelope = reaction.envelope(thread)
        if member := await self._access.user(envelope, reaction.emoji.user):
            await self._intake.accept_vote(
                envelope, thread, Picked(question=asked.seq, by=member.person, number=number)
            )
            self._dispatcher.wake(thread)

    async def _look_for_picks(self, thread: Thread, question_id: int) -> None:
        ref = await self._database.run(lambda db: db.posts.ref(PostId(thread, question_id)))
        if not ref:
            return
        with refusal_logged(thread):
            for emoji in await self._chat.emoji_on(thread, ref):
                if isinstance(emoji.meaning, int):
                    await self._receive_pick(Reaction(thread.channel, ref, emoji, sent_at=0), thread, emoji.meaning)

    async def _recount(self, log: ThreadLog, approval: Approval) -> None:
        thread = log.thread
        # These are read before the card is, so that a vote that comes meanwhile is not thought to be taken back.
        counted = {(vote.by.id, vote.emoji): vote for vote in approval.votes}
        ref = await self._database.run(lambda db: db.posts.ref(PostId(thread, approval.id)))
        try:
            emoji_on_card = await self._chat.emoji_on(thread, ref) if ref else []
        except ChatError as error:
            logger.warning("approval card not read", channel=thread.channel, cause=str(error))
            return
        envelope = Envelope(thread.channel, thread.ref, ref="", sent_at=0)
        on_card = {}
        for emoji in emoji_on_card:
            if emoji.meaning in _VOTES and (vote := await self._vote_for(emoji, envelope, approval.id)):
                on_card[vote.by.id, vote.emoji] = vote
        changes = [_taken_back(vote) for key, vote in counted.items() if key not in on_card]
        changes += [vote for key, vote in on_card.items() if key not in counted]
        if changes:
            await log.append(*changes)

    async def _vote_for(self, emoji: Emoji, envelope: Envelope, approval_id: int) -> Voted | None:
        member = await self._access.approver(envelope, emoji.user)
        if not member:
            return None
        return Voted(
            approval=approval_id,
            by=member.person,
            membership=member.membership,
            emoji=emoji.name,
            approves=emoji.meaning != "deny",
            repeats=emoji.meaning == "repeat",
        )

    async def _thread_of(self, reaction: Reaction) -> Thread | None:
        """A quick reaction can come before its message is stored, or the outbox has heard the id of its own post."""
        self._previews.give_up(reaction.channel, reaction.message)
        deadline = time.monotonic() + _POSTING_SECONDS
        while True:
            is_sending = await self._database.run(lambda db: db.posts.is_sending(reaction.channel))
            is_arriving = self._previews.is_expected(reaction.channel, reaction.message)
            thread = await self._database.run(lambda db: db.threads.by_message(reaction.channel, reaction.message))
            if thread or not (is_sending or is_arriving):
                return thread
            if time.monotonic() > deadline:
                raise ChatUnavailableError("a reaction may be on a message that is still being posted")
            await asyncio.sleep(_POLL_SECONDS)


def _event_shown_by(db: Transaction, thread: Thread, ref: str) -> Event | None:
    seq = db.posts.seq_shown_by(thread, ref)
    return db.events.get(thread.id, seq) if seq else None


def _taken_back(vote: Voted) -> Voted:
    return Voted(approval=vote.approval, by=vote.by, emoji=vote.emoji, approves=vote.approves, taken_back=True)
