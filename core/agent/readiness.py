"""Waits for the sandbox before a step, and tells the thread if that takes long."""

import asyncio

from core.agent.runtime import Runtime
from core.errors import SetupError
from core.events import Notice
from core.thread.task import Task
from core.values import ThreadKind

_SILENT_SECONDS = 10


async def wait_for_sandbox(runtime: Runtime, task: Task) -> None:
    try:
        await _connect(runtime)
    except SetupError as error:
        if runtime.thread.kind is not ThreadKind.MANUAL:  # A person must be able to get in, to mend the set-up.
            raise
        if not task.approval:  # Otherwise they were told before the card went up.
            await runtime.log.append(Notice(text=str(error)))


async def _connect(runtime: Runtime) -> None:
    explaining = asyncio.create_task(_explain_the_silence(runtime))
    try:
        await runtime.sandbox.connect()
    finally:
        explaining.cancel()


async def _explain_the_silence(runtime: Runtime) -> None:
    await asyncio.sleep(_SILENT_SECONDS)
    text = "Waiting for the sandbox to start, or for its set-up script."
    await runtime.log.append(Notice(text=text, is_progress=True))
