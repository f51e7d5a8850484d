"""Waiting for the sandbox before a step."""

import asyncio

from core.errors import SetupError
from core.events import Notice
from core.ports.sandbox import Sandbox
from core.thread.log import Log, Task

_SILENT_SECONDS = 10


async def get_ready(sandbox: Sandbox, log: Log, task: Task) -> None:
    async def say_why_it_is_quiet() -> None:
        await asyncio.sleep(_SILENT_SECONDS)
        await log.append(Notice(text="Waiting for the sandbox to start, or for its set-up script."))

    saying = asyncio.create_task(say_why_it_is_quiet())
    try:
        try:
            await sandbox.connect()
        finally:
            saying.cancel()
    except SetupError as error:
        if not task.is_by_hand:  # A person must be able to get in, to mend it.
            raise
        if not task.approval:
            await log.append(Notice(text=str(error)))
