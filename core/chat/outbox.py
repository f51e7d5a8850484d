"""Posts each thread's log to its chat, in order and once. The agent never waits for it."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog

from core.chat.posts import Answer, Note, Post, Progress, Step
from core.chat.split import split_markdown
from core.errors import ChatError, ChatUnavailableError
from core.events import ActionEnded, ActionStarted, Answered, Ending, Event, Failed, Notice, Stopped, TaskStarted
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
        events = await self._deliveries.pending(thread)
        # A step that has ended by its turn goes out whole, and needs no edit.
        results = {event.action: event for event in events if isinstance(event, ActionEnded)}
        whole: set[int] = set()
        delivered = 0
        if sum(isinstance(event, ActionStarted) for event in events) > _BACKLOG:
            for urgent in (event for event in events if isinstance(event, Stopped)):
                await self._post_parts(thread, urgent)
        try:
            for event in events:
                if isinstance(event, ActionStarted):
                    step = Step(event, results.get(event.seq))
                    if await self._post(Slot(thread, event.seq), step) and step.result:
                        whole.add(event.seq)
                elif isinstance(event, ActionEnded) and event.action not in whole:
                    await self._finish_step(thread, event)
                else:
                    await self._announce(thread, event)
                delivered = event.seq
        finally:
            if delivered:
                await self._deliveries.advance(thread, delivered)

    async def _finish_step(self, thread: Thread, result: ActionEnded) -> None:
        action, ref = await self._deliveries.posted(Slot(thread, result.action))
        assert isinstance(action, ActionStarted)
        if ref:
            with _refusal_logged(thread):
                return await self._chat.edit(thread, ref, Step(action, result))
        await self._post(Slot(thread, result.seq), Step(action, result))  # Its message is gone.
        return None

    async def _announce(self, thread: Thread, event: Event) -> None:
        await self._post_parts(thread, event)
        with _refusal_logged(thread):
            if isinstance(event, TaskStarted):
                with suppress(ChatUnavailableError):  # Not worth holding up the steps for.
                    await self._chat.show_progress(thread, event.question, "working")
            elif isinstance(event, Ending) and event.question:
                await self._chat.show_progress(thread, event.question, _OUTCOMES[event.type])

    async def _post_parts(self, thread: Thread, event: Event) -> None:
        for part, post in enumerate(self._posts(event)):
            await self._post(Slot(thread, event.seq, part), post)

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
