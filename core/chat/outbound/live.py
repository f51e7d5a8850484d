"""Shows a long command's latest output on its message. None of this is logged, and any of it may be skipped."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from core.errors import ChatUnavailableError, ShellhandError
from core.ports.chat import Chat
from core.ports.posts import Step
from core.ports.sandbox import ActionId, Sandbox
from core.store.deliveries import Deliveries, Slot
from core.store.threads import Threads
from core.text.escapes import plain_text
from core.text.masking.content import masked
from core.thread.log import Log
from core.values import Thread

EVERY_SECONDS = 3.0  # On a whole platform. Slack allows 50 edits a minute, and the final ones need their share.
_PATIENCE_SECONDS = 2  # What comes next in the thread waits no longer than this.


class LiveOutput:
    def __init__(self, chat: Chat, deliveries: Deliveries, sandboxes: Callable[[str], Sandbox]) -> None:
        self._chat, self._deliveries, self._sandboxes = chat, deliveries, sandboxes
        self._next_turn = 0.0
        self._due: dict[Thread, float] = {}

    def postpone(self, thread: Thread) -> float:
        """Something was just posted there. Returns the seconds until a refresh is worth it."""
        self._due[thread] = time.monotonic() + EVERY_SECONDS
        return EVERY_SECONDS

    async def refresh(self, thread: Thread) -> float | None:
        """Returns the seconds until it is worth doing again."""
        if (wait := self._due.get(thread, 0) - time.monotonic()) > 0:
            return wait
        self._due.pop(thread, None)
        task = (await Log.load(Threads(self._deliveries.database), thread)).task
        if not (task and task.action and task.action.tool in ("run", "run_code")):
            return None
        if (wait := self._next_turn - time.monotonic()) > 0:
            return wait + random.random()  # So that threads take turns.
        self._next_turn = time.monotonic() + EVERY_SECONDS
        masker = self._deliveries.database.masker
        _, ref = await self._deliveries.posted(Slot(thread, task.action.seq))
        with suppress(ShellhandError, TimeoutError):
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    latest = await self._sandboxes(thread.channel).latest_output(ActionId(task.id, task.action.seq))
                    seconds = (datetime.now(UTC) - task.action.at).total_seconds()
                    step = Step(masked(task.action, masker.hide), None, masker.hide(plain_text(latest)), seconds)
                    if ref:
                        await self._chat.edit(thread, ref, step)
            except ChatUnavailableError as error:
                self._next_turn += error.retry_after or EVERY_SECONDS
        return EVERY_SECONDS + random.random()
