"""Keeps one message up to date with what a task is doing, where its steps get no messages of their own."""

import asyncio
from functools import partial

from core.chat.outbound.errands import Errands
from core.chat.outbound.poster import Poster
from core.events import ActionStarted, ApprovalRequested, Asked, Ending, Event
from core.ports.chat import Chat
from core.ports.posts import Note
from core.reports.looks import step_for
from core.store.posts import PostId
from core.text.cutting import one_line
from core.text.masking.content import masked
from core.text.masking.masker import Masker
from core.text.wording import count
from core.thread.state import ThreadState
from core.thread.task import Task
from core.values import Thread

_PAUSE_SECONDS = 1.5  # Slack allows 50 edits a minute.
_MAX_LINE_LENGTH = 200


class Summaries:
    def __init__(self, chat: Chat, poster: Poster, errands: Errands, masker: Masker) -> None:
        self._chat = chat
        self._poster = poster
        self._errands = errands
        self._masker = masker

    async def show(self, state: ThreadState, event: Event) -> None:
        task = _task_moved_on_by(event, state)
        if not task or not task.last_summarised or task.question.aside:  # The card's task has the thread's summary.
            return
        thread = state.thread
        post_id = PostId(thread, task.id.seq)
        ref = await self._poster.ref_of(post_id)
        if not ref and isinstance(event, ActionStarted):
            posted = await self._poster.post(post_id, self._summary_of(task))
            ref = None if posted.is_current else posted.ref
        if ref:
            self._errands.start(thread, f"edit of {ref}", event.seq, partial(self._edit, thread, ref, task))

    async def _edit(self, thread: Thread, ref: str, task: Task) -> None:
        """An errand that has not begun is replaced by the next, so the steps of one pause make one edit."""
        await self._chat.edit(thread, ref, self._summary_of(task))
        if not task.ending:
            await asyncio.sleep(_PAUSE_SECONDS)

    def _summary_of(self, task: Task) -> Note:
        if task.ending:
            return Note("summary", f"Took {count(task.steps, 'step')}. !export shows each one.")
        if task.is_waiting_for_approval:
            return Note("progress", f"✋ Waiting for approval, after {count(task.steps, 'step')}.")
        if task.open_question:
            return Note("progress", f"Waiting for an answer, after {count(task.steps, 'step')}.")
        assert task.last_summarised
        step = step_for(masked(task.last_summarised, self._masker.hide), None)
        number = task.steps + 1 if task.action else task.steps
        heading = f"⏳ Step {number}. {_line(step.action.thought)}".rstrip()
        return Note("progress", f"{heading}\n{_line(step.headline)}")


def _task_moved_on_by(event: Event, state: ThreadState) -> Task | None:
    """The outbox may be several tasks behind the state."""
    if not isinstance(event, ActionStarted | ApprovalRequested | Asked | Ending):
        return None
    if isinstance(event, ActionStarted) and not event.summary:
        return None
    return next((task for seq, task in reversed(state.tasks.items()) if seq < event.seq), None)


def _line(text: str) -> str:
    return one_line(text, _MAX_LINE_LENGTH)
