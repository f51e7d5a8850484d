"""Turns whatever goes wrong in a task's move into an event, so that the loop can go on from the log."""

import functools
from collections.abc import Awaitable, Callable

import structlog

from core.agent.runtime import Runtime
from core.errors import ShellhandError, StoreError, SupersededError
from core.events import CallRefused, Event, Failed
from core.thread.task import Task
from core.tools.base import AwaitingApprovalError, NotAllowedError, unknown_outcome

logger = structlog.get_logger()

TaskMove = Callable[[Runtime, Task], Awaitable[None]]


def records_failures(move: TaskMove) -> TaskMove:
    @functools.wraps(move)
    async def guarded(runtime: Runtime, task: Task) -> None:
        try:
            await move(runtime, task)
        except AwaitingApprovalError:
            pass  # The card is in the log, so the next move is to wait.
        except NotAllowedError as refusal:
            await runtime.log.append(CallRefused(reason=f"Not run: {refusal}"))
        except (StoreError, SupersededError):
            raise  # Nothing can be logged. The thread is driven again later, or by another worker.
        except ShellhandError as error:
            await _fail(runtime, task, str(error))
        except Exception as error:
            logger.exception("task failed")
            await _fail(runtime, task, f"shellhand hit a fault of its own ({type(error).__name__}). Its log has more.")

    return guarded


async def _fail(runtime: Runtime, task: Task, cause: str) -> None:
    events: list[Event] = []
    if task.action:
        events.append(unknown_outcome(task.action))
    events.append(Failed(question=task.question.ref, through=task.seen_through, text=cause))
    await runtime.log.append(*events)
