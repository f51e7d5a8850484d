"""Tells the thread, once in a task, why the model keeps it waiting."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from core.agent.runtime import Runtime
from core.events import Notice, TaskStarted
from core.ports.model import RetryListener

_SILENT_SECONDS = 20
_SILENT_PAUSE_SECONDS = 2  # A shorter pause is over before anyone has read about it.
_WAITING = "Waiting for the model."


@contextmanager
def explaining_the_wait(runtime: Runtime) -> Iterator[RetryListener]:
    explanation = _Explanation(runtime)
    telling = asyncio.create_task(explanation.tell_when_due())
    try:
        yield explanation.note_retry
    finally:
        telling.cancel()


class _Explanation:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._cause = "It is slow to answer."
        self._is_due = asyncio.Event()

    def note_retry(self, cause: str, pause_seconds: float) -> None:
        self._cause = f"{cause} I am trying again."
        if pause_seconds >= _SILENT_PAUSE_SECONDS:
            self._is_due.set()

    async def tell_when_due(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_SILENT_SECONDS):
                await self._is_due.wait()
        if not self._was_told():
            text = f"{_WAITING} {self._cause} !stop ends the task."
            await self._runtime.log.append(Notice(text=text, is_progress=True))

    def _was_told(self) -> bool:
        for event in reversed(self._runtime.state.events):
            if isinstance(event, TaskStarted):
                break
            if isinstance(event, Notice) and event.text.startswith(_WAITING):
                return True
        return False
