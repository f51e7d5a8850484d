"""Does what must be done just before an answer is logged, and adds to it what the model may have left out."""

import asyncio
from contextlib import suppress

from core.agent.linked_files import with_linked_files
from core.agent.runtime import Runtime
from core.agent.sealing import seal_changes
from core.errors import SandboxError
from core.events import Answered
from core.thread.task import Task
from core.tools.processes import describe_running

_LISTING_SECONDS = 5


async def completed(runtime: Runtime, task: Task, answer: Answered) -> Answered:
    await seal_changes(runtime.sandbox, task)
    answer = await with_linked_files(runtime, task, answer)
    return answer.model_copy(update={"left_running": await _left_running(runtime, task)})


async def _left_running(runtime: Runtime, task: Task) -> tuple[str, ...]:
    if task.sandbox_names:
        with suppress(SandboxError, TimeoutError):  # The answer is worth having without the list.
            async with asyncio.timeout(_LISTING_SECONDS):
                running = await runtime.sandbox.list_running(task.id)
                return tuple(describe_running(each, runtime.services.logs.masker) for each in running)
    return ()
