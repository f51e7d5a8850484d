"""Has the sandbox note what a task has changed, at the moment that the task ends."""

import asyncio
from contextlib import suppress

from core.errors import SandboxError
from core.ports.sandbox import Sandbox
from core.thread.task import Task

_SECONDS = 5  # The host goes on by itself after this, so no answer need wait longer.


async def seal_changes(sandbox: Sandbox, task: Task) -> None:
    """If this fails, `!undo` asks before it restores anything."""
    if task.may_have_written:
        with suppress(SandboxError, TimeoutError):
            async with asyncio.timeout(_SECONDS):
                await sandbox.seal_changes(task.id)
