"""Posts each thread's log to its chat, once, and in order except that stops and cards pass a backlog of steps."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import structlog
from tenacity import RetryCallState, retry, retry_if_exception_type, wait_exponential

from core.chat.outbound.announcements import announcements_of
from core.chat.outbound.files import FilePoster
from core.chat.outbound.live import LiveOutput
from core.chat.outbound.poster import Poster, refusal_logged
from core.errors import ChatUnavailableError
from core.events import (
    ActionEnded,
    ActionStarted,
    ApprovalDecided,
    ApprovalRequested,
    Ending,
    Event,
    ExportRequested,
    Stopped,
    TaskStarted,
)
from core.ports.chat import Chat
from core.ports.posts import Answer, Card, Code, File, Post, Progress
from core.ports.sandbox import Sandbox
from core.reports.looks import card_for, step_for
from core.store.posts import PostId
from core.text.masking.content import masked
from core.thread.log import ThreadLogs
from core.thread.state import ThreadState
from core.values import Thread

logger = structlog.get_logger()

_EDIT_SECONDS = 2  # No new message waits longer than this for an edit or a reaction.
_MAX_BACKLOG = 3  # With more steps than this waiting, stops and cards go before them.
_BACKOFF = wait_exponential(multiplier=0.5, max=30)
_PROGRESS: dict[str, Progress] = {"answered": "done", "failed": "failed", "stopped": "stopped"}


def _seconds_to_wait(attempt: RetryCallState) -> float:
    error = attempt.outcome.exception() if attempt.outcome else None
    asked_for = error.retry_after if isinstance(error, ChatUnavailableError) else None
    return asked_for or _BACKOFF(attempt)


def _log_outage(attempt: RetryCallState) -> None:
    if attempt.outcome:  # The dispatcher has put the channel and the thread in the log's context.
        logger.warning("chat unavailable", cause=str(attempt.outcome.exception()))


class Outbox:
    def __init__(self, chat: Chat, logs: ThreadLogs, sandboxes: Callable[[str], Sandbox]) -> None:
        self._chat = chat
        self._logs = logs
        self._poster = Poster(chat, logs.database)
        self._live = LiveOutput(chat, self._poster, logs.masker, sandboxes)
        self._files = FilePoster(chat, self._poster, logs, sandboxes)
        self._no_edits_until = 0.0  # Slack limits edits for a whole workspace.

    @retry(
        retry=retry_if_exception_type(ChatUnavailableError),
        wait=_seconds_to_wait,
        before_sleep=_log_outage,
    )
    async def deliver(self, thread: Thread) -> float | None:
        """Returns the seconds after which the thread may want an edit, such as a running step's latest output."""
        await asyncio.sleep(self._poster.seconds_to_wait(thread))
        delivered_seq = await self._logs.database.run(lambda db: db.threads.delivered_seq(thread))
        state = (await self._logs.open(thread)).state
        pending = [masked(event, self._logs.masker.hide) for event in state.events[delivered_seq:]]
        if not pending:
            return await self._live.refresh(state)
        if await self._deliver(state, pending):
            return self._live.postpone(thread)
        return max(self._no_edits_until - time.monotonic(), 0)

    async def _deliver(self, state: ThreadState, events: list[Event]) -> bool:
        """Returns False if an edit was put off. Those events come again later, and the poster repeats no message."""
        thread = state.thread
        for event in _jump_the_queue(events):
            await self._post_new_messages(state, event)
        results = {event.action: event for event in events if isinstance(event, ActionEnded)}
        shown_already: set[int] = set()  # A step that has ended by its turn goes out whole, and needs no edit.
        delivered_seq = 0
        is_complete = True
        try:
            for event in events:
                if isinstance(event, ActionStarted) and not event.continues:
                    step = step_for(event, results.get(event.seq))
                    posted = await self._poster.post(PostId(thread, event.seq), step)
                    if step.result and posted.is_current:
                        shown_already.add(step.result.seq)
                elif isinstance(event, ActionEnded | ApprovalDecided) and event.seq not in shown_already:
                    is_complete &= await self._show_outcome(state, event)
                await self._post_new_messages(state, event)
                await self._mark_question(thread, event)
                if is_complete:
                    delivered_seq = event.seq
        finally:
            if delivered_seq:
                await self._logs.database.run(lambda db: db.threads.mark_delivered(thread, delivered_seq))
        return is_complete

    async def _show_outcome(self, state: ThreadState, outcome: ActionEnded | ApprovalDecided) -> bool:
        """Edits a step's or a card's message to show how it ended. Returns False if that must be put off."""
        thread = state.thread
        seq, post = self._final_version(state, outcome)
        if ref := await self._poster.ref_of(PostId(thread, seq)):
            if time.monotonic() < self._no_edits_until:
                return False
            try:
                with refusal_logged(thread):
                    async with asyncio.timeout(_EDIT_SECONDS):
                        await self._chat.edit(thread, ref, post)
                    return True
            except (ChatUnavailableError, TimeoutError) as error:
                asked_for = error.retry_after if isinstance(error, ChatUnavailableError) else None
                self._no_edits_until = time.monotonic() + (asked_for or _EDIT_SECONDS)
                return False
        await self._poster.post(PostId(thread, outcome.seq), post)  # The message is gone, or can't be edited.
        return True

    def _final_version(self, state: ThreadState, outcome: ActionEnded | ApprovalDecided) -> tuple[int, Post]:
        """Returns the seq of the message to edit, and what it should show."""
        hide = self._logs.masker.hide
        if isinstance(outcome, ApprovalDecided):
            request = state.approvals[outcome.approval].request
            return request.seq, card_for(masked(request, hide), outcome)
        action = state.start_of(outcome)
        return action.continues or action.seq, step_for(masked(action, hide), outcome)

    async def _mark_question(self, thread: Thread, event: Event) -> None:
        with refusal_logged(thread):
            if isinstance(event, TaskStarted):
                with suppress(ChatUnavailableError, TimeoutError):  # This is not worth holding up the steps for.
                    async with asyncio.timeout(_EDIT_SECONDS):
                        await self._chat.show_progress(thread, event.question, "working")
            elif isinstance(event, Ending) and event.question:
                await self._chat.show_progress(thread, event.question, _PROGRESS[event.type])

    async def _post_new_messages(self, state: ThreadState, event: Event) -> None:
        thread = state.thread
        match event:
            case ApprovalRequested():
                await self._post_card(PostId(thread, event.seq), card_for(event, None))
            case ActionEnded():
                await self._files.post_for_step(thread, state.start_of(event), event)
            case ExportRequested():
                await self._files.post_export(thread, event)
        posts: list[Post] = []
        for post in announcements_of(event):
            posts += self._chat.lay_out(post) if isinstance(post, Answer) else [post]
        for part, piece in enumerate(posts):
            await self._poster.post(PostId(thread, event.seq, part), piece)

    async def _post_card(self, post_id: PostId, card: Card) -> None:
        if card.in_full != card.command or not self._chat.shows_exactly(card.command):
            await self._post_in_full(post_id, card.in_full)
        posted = await self._poster.post(post_id, card)
        if posted.ref:
            with refusal_logged(post_id.thread):
                await self._chat.offer_choices(post_id.thread, posted.ref)

    async def _post_in_full(self, card_id: PostId, text: str) -> None:
        """What a card can't show exactly goes before it, whole: as a file, or else in pieces."""
        attached = await self._poster.post(replace(card_id, part=1), File("command.txt", text.encode()))
        if not attached.ref:
            for part, piece in enumerate(self._chat.lay_out(Code(text)), 2):
                await self._poster.post(replace(card_id, part=part), piece)


def _jump_the_queue(events: list[Event]) -> list[Event]:
    """Returns the events that should not wait behind a backlog of steps."""
    if sum(isinstance(event, ActionStarted) for event in events) <= _MAX_BACKLOG:
        return []
    return [event for event in events if isinstance(event, Stopped | ApprovalRequested)]
