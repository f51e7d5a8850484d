"""Shows a long command's latest output on its message. None of this is logged, and any of it may be skipped."""

import asyncio
import random
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

import structlog
from cachetools import LRUCache

from core.chat.outbound.poster import Poster
from core.errors import ChatUnavailableError
from core.events import ActionStarted
from core.ports.chat import Chat
from core.ports.sandbox import ActionId, Sandbox, TaskId
from core.reports.looks import step_for
from core.store.posts import PostId
from core.text.escapes import plain_text
from core.text.masking.content import masked
from core.text.masking.masker import Masker
from core.thread.state import ThreadState
from core.tools.registry import traits_of
from core.values import Thread

logger = structlog.get_logger()

# This is the pace for a whole platform. Slack allows 50 edits a minute, and the final ones need their share.
EVERY_SECONDS = 3.0
_TIMEOUT_SECONDS = 2  # What comes next in the thread waits no longer than this.
_MAX_THREADS = 10_000


class LiveOutput:
    def __init__(self, chat: Chat, poster: Poster, masker: Masker, sandboxes: Callable[[str], Sandbox]) -> None:
        self._chat = chat
        self._poster = poster
        self._masker = masker
        self._sandboxes = sandboxes
        self._next_edit_at = 0.0
        self._due_at: LRUCache[Thread, float] = LRUCache(_MAX_THREADS)

    def postpone(self, thread: Thread) -> float:
        """Notes that something was just posted in the thread. Returns the seconds until a refresh is worth it."""
        self._due_at[thread] = time.monotonic() + EVERY_SECONDS
        return EVERY_SECONDS

    async def refresh(self, state: ThreadState) -> float | None:
        """Returns the seconds until it is worth doing again."""
        now = time.monotonic()
        if now < self._due_at.get(state.thread, 0):
            return self._due_at[state.thread] - now
        self._due_at.pop(state.thread, None)
        task = state.task
        if not task or not task.action or task.action.summary or not traits_of(task.action.tool).has_live_output:
            return None
        if now < self._next_edit_at:
            return self._next_edit_at - now + random.random()  # The random part lets threads take turns.
        self._next_edit_at = now + EVERY_SECONDS
        await self._try_to_edit(state.thread, task.id, task.action)
        return EVERY_SECONDS + random.random()

    async def _try_to_edit(self, thread: Thread, task_id: TaskId, action: ActionStarted) -> None:
        ref = await self._poster.ref_of(PostId(thread, action.seq))
        if not ref:
            return
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                output = await self._sandboxes(thread.channel).latest_output(ActionId(task_id, action.seq))
                step = replace(
                    step_for(masked(action, self._masker.hide), None),
                    latest_output=self._masker.hide(plain_text(output)),
                    seconds=(datetime.now(UTC) - action.at).total_seconds(),
                )
                await self._chat.edit(thread, ref, step)
        except ChatUnavailableError as error:
            self._next_edit_at += error.retry_after or EVERY_SECONDS
        except Exception as error:  # If it lasts, the step's final edit meets it too, and tells the thread.
            logger.debug("live output not shown", cause=repr(error))
