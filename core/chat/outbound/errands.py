"""The requests that no message waits for: emoji, and edits that were put off."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import structlog

from core.chat.outbound.poster import refusal_logged, waiting_out
from core.errors import ChatUnavailableError, StoreError
from core.values import Thread

logger = structlog.get_logger()

Request = Callable[[], Awaitable[object]]


@dataclass
class _Errand:
    seq: int  # The first event that is waiting for this errand.
    request: Request
    task: asyncio.Task[None] = field(init=False)


class Errands:
    """Errands live only in memory. Their events don't count as delivered meanwhile, so a restart finds them again."""

    def __init__(self) -> None:
        self._by_thread: dict[Thread, dict[str, _Errand]] = {}

    def start(self, thread: Thread, subject: str, seq: int, request: Request) -> None:
        """Requests on one subject never overlap, and a new one replaces any that has not been made yet."""
        errands = self._by_thread.setdefault(thread, {})
        if subject in errands:
            errands[subject].request = request
        else:
            errands[subject] = _Errand(seq, request)
            errands[subject].task = asyncio.create_task(self._run(thread, subject))

    def has(self, thread: Thread, subject: str) -> bool:
        return subject in self._by_thread.get(thread, {})

    def waiting_seqs(self, thread: Thread) -> list[int]:
        return [errand.seq for errand in self._by_thread.get(thread, {}).values()]

    async def wait(self, thread: Thread, seconds: float) -> None:
        if errands := self._by_thread.get(thread):
            await asyncio.wait([errand.task for errand in errands.values()], timeout=seconds)

    async def close(self) -> None:
        tasks = [errand.task for errands in self._by_thread.values() for errand in errands.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(self, thread: Thread, subject: str) -> None:
        errands = self._by_thread[thread]
        try:
            await waiting_out(ChatUnavailableError, StoreError)(_see_through, thread, errands[subject])
        except Exception:
            logger.exception("errand failed", subject=subject)
        del errands[subject]
        if not errands:
            del self._by_thread[thread]


async def _see_through(thread: Thread, errand: _Errand) -> None:
    request = None
    while request is not errand.request:
        request = errand.request
        with refusal_logged(thread):
            await request()
