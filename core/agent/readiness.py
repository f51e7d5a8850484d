"""Waits for the sandbox before a step, and tells the thread if that takes long."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from core.agent.runtime import Runtime
from core.errors import SetupError
from core.events import Notice
from core.thread.task import Task
from core.values import ThreadKind

_SILENT_SECONDS = 10


async def wait_for_sandbox(runtime: Runtime, task: Task) -> None:
    try:
        with explaining_silence(runtime, "Waiting for the sandbox to start, or for its set-up script."):
            await runtime.sandbox.connect()
    except SetupError as error:
        if runtime.thread.kind is not ThreadKind.MANUAL:  # A person must be able to get in, to mend the set-up.
            raise
        if not task.approval:  # Otherwise they were told before the card went up.
            await runtime.log.append(Notice(text=str(error)))


@contextmanager
def explaining_silence(runtime: Runtime, text: str) -> Iterator[None]:
    async def explain() -> None:
        await asyncio.sleep(_SILENT_SECONDS)
        await runtime.log.append(Notice(text=text, is_progress=True))

    explaining = asyncio.create_task(explain())
    try:
        yield
    finally:
        explaining.cancel()
