"""Posts each thread's log to its chat, in order and once. The agent never waits for it."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import structlog

from core.chat.posts import Answer, Card, Code, Note, Post, Progress, Step
from core.chat.split import split_markdown
from core.errors import ChatError, ChatUnavailableError
from core.events import (
    ActionEnded,
    ActionStarted,
    Answered,
    ApprovalDecided,
    ApprovalRequested,
    Ending,
    Event,
    Failed,
    Notice,
    Stopped,
    TaskStarted,
)
from core.masking import masked
from core.ports import Chat, Thread
from core.store.deliveries import Deliveries, Slot

logger = structlog.get_logger()

_LONGEST_PAUSE_SECONDS = 30
_BACKLOG = 3  # With more steps than this waiting, what is urgent goes before them.
_OUTCOMES: dict[str, Progress] = {"answered": "done", "failed": "failed", "stopped": "stopped"}


class Outbox:
    def __init__(self, chat: Chat, deliveries: Deliveries) -> None:
        self._chat, self._deliveries = chat, deliveries
        self._quiet_until: dict[str, float] = {}  # A channel's threads share its rate limit.

    async def deliver(self, thread: Thread) -> None:
        pause = 0.5
        while True:
            await asyncio.sleep(self._quiet_until.get(thread.channel, 0) - time.monotonic())
            try:
                return await self._deliver_pending(thread)
            except ChatUnavailableError as error:
                logger.warning("chat unavailable", channel=thread.channel, cause=str(error))
                await asyncio.sleep(error.retry_after or pause)
                pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

    async def _deliver_pending(self, thread: Thread) -> None:
        events = [self._masked(event) for event in await self._deliveries.pending(thread)]
        # A step that has ended by its turn goes out whole, and needs no edit.
        results = {event.action: event for event in events if isinstance(event, ActionEnded)}
        whole: set[int] = set()
        delivered = 0
        if sum(isinstance(event, ActionStarted) for event in events) > _BACKLOG:
            for urgent in (event for event in events if isinstance(event, Stopped | ApprovalRequested)):
                await self._post_parts(thread, urgent)
        try:
            for event in events:
                if isinstance(event, ActionStarted):
                    step = Step(event, results.get(event.seq))
                    if await self._post(Slot(thread, event.seq), step) and step.result:
                        whole.add(step.result.seq)
                elif isinstance(event, ActionEnded | ApprovalDecided):
                    if event.seq not in whole:
                        await self._conclude(thread, event)
                else:
                    await self._announce(thread, event)
                delivered = event.seq
        finally:
            if delivered:
                await self._deliveries.advance(thread, delivered)

    async def _conclude(self, thread: Thread, end: ActionEnded | ApprovalDecided) -> None:
        """Edits a step's or a card's message to show how it ended."""
        start = Slot(thread, end.action if isinstance(end, ActionEnded) else end.approval)
        stored, ref = await self._deliveries.posted(start)
        post: Post
        match self._masked(stored), end:
            case ActionStarted() as action, ActionEnded() as result:
                post = Step(action, result)
            case ApprovalRequested() as request, ApprovalDecided() as decision:
                post = Card(request, decision)
        if ref:
            with _refusal_logged(thread):
                await self._chat.edit(thread, ref, post)
                return
        await self._post(Slot(thread, end.seq), post)  # Its message is gone.

    async def _announce(self, thread: Thread, event: Event) -> None:
        await self._post_parts(thread, event)
        with _refusal_logged(thread):
            if isinstance(event, TaskStarted):
                with suppress(ChatUnavailableError):  # Not worth holding up the steps for.
                    await self._chat.show_progress(thread, event.question, "working")
            elif isinstance(event, Ending) and event.question:
                await self._chat.show_progress(thread, event.question, _OUTCOMES[event.type])

    async def _post_parts(self, thread: Thread, event: Event) -> None:
        if isinstance(event, ApprovalRequested):
            await self._post_card(thread, Card(event))
        for part, post in enumerate(self._posts(event)):
            await self._post(Slot(thread, event.seq, part), post)

    async def _post_card(self, thread: Thread, card: Card) -> None:
        """A command that is too long for the card goes before it, whole: as a file, or else in pieces."""
        slot, limit = Slot(thread, card.request.seq), self._chat.answer_limit
        if len(card.command) > limit and not await self._attach(replace(slot, part=1), card.command):
            for part, start in enumerate(range(0, len(card.command), limit), 2):
                await self._post(replace(slot, part=part), Code(card.command[start : start + limit]))
        await self._post(slot, card)
        if ref := (await self._deliveries.posted(slot))[1]:
            with _refusal_logged(thread):
                await self._chat.offer_choices(thread, ref)

    async def _attach(self, slot: Slot, text: str) -> bool:
        if (await self._deliveries.begin(slot)).ref:
            return True
        with _refusal_logged(slot.thread):
            await self._deliveries.finish(slot, await self._chat.attach(slot.thread, "command.txt", text))
            return True
        await self._deliveries.abandon(slot)
        return False

    def _masked(self, event: Event) -> Event:
        return masked(event, self._deliveries.database.masker.all)

    def _posts(self, event: Event) -> list[Post]:
        match event:
            case Answered():
                pieces = split_markdown(event.text, self._chat.answer_limit)
                return [Answer(piece, "Answer" if index == 0 else None) for index, piece in enumerate(pieces)]
            case Failed():
                pieces = split_markdown(event.so_far, self._chat.answer_limit) if event.so_far else []
                so_far = [Answer(piece, "So far" if index == 0 else None) for index, piece in enumerate(pieces)]
                return [*so_far, Note("failed", event.text)]
            case Stopped():
                return [Note("stopped", event.text)]
            case Notice():
                return [Note("info", event.text)]
        return []

    async def _post(self, slot: Slot, post: Post) -> bool:
        """Whether it was sent just now."""
        attempt = await self._deliveries.begin(slot)
        if attempt.ref:
            return False
        if not attempt.is_first:
            with _refusal_logged(slot.thread):
                if ref := await self._chat.find_post(slot.thread, slot.key):
                    await self._deliveries.finish(slot, ref)
                    return False
        try:
            with _refusal_logged(slot.thread):
                await self._deliveries.finish(slot, await self._chat.post(slot.thread, post, slot.key))
                return True
        except ChatUnavailableError as error:
            if error.retry_after is not None:
                self._quiet_until[slot.thread.channel] = time.monotonic() + error.retry_after
                await self._deliveries.abandon(slot)
            raise
        await self._deliveries.abandon(slot)
        return False


@contextmanager
def _refusal_logged(thread: Thread) -> Iterator[None]:
    """One refused message must not hold up the rest."""
    try:
        yield
    except ChatError as error:
        logger.error("chat refused", channel=thread.channel, thread=thread.id, cause=str(error))
