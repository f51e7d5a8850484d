"""Turns whatever goes wrong in a move into an event, so that the loop can go on from the log."""

import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import structlog

from core.agent import stop_messages
from core.agent.runtime import Runtime
from core.agent.stopping import task_to_stop
from core.errors import ShellhandError, StoreError, SupersededError
from core.events import ApprovalDecided, CallRefused, Event, Failed, Notice, Stopped
from core.thread.state import ThreadState
from core.thread.task import Task
from core.tools.base import AwaitingApprovalError, NotAllowedError, unknown_outcome
from core.values import ThreadKind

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
        except Exception as error:
            await runtime.log.append(*_failure_of(task, _explain(error)))

    return guarded


@asynccontextmanager
async def giving_up_on_faults(runtime: Runtime) -> AsyncIterator[None]:
    """Ends the work that a fault lies in, since the same log would lead to the same fault for ever."""
    state = runtime.state
    try:
        yield
    except (StoreError, SupersededError):
        raise
    except Exception as error:
        if state.stops:
            await runtime.log.append(*_withdrawals(state), _unchecked_stop(state, _explain(error)))
        elif state.task:
            await runtime.log.append(*_withdrawals(state), *_failure_of(state.task, _explain(error)))
        elif state.unread:
            question = state.unread[0]
            await runtime.log.append(Failed(question=question.ref, through=question.seq, text=_explain(error)))
        else:
            raise


async def report_damage(runtime: Runtime, seqs: tuple[int, ...]) -> None:
    """A task with a gap in its record can't go on, since it might repeat what it has done."""
    logger.error("events can't be read, so they are passed over", first=seqs[0], count=len(seqs))
    task = runtime.state.task
    problem = f"A part of this thread's record can't be read (event {seqs[0]})"
    if not task or not task.damaged_seq:
        text = f"{problem}, so I go on without it. If a message here got no answer, send it again."
        await runtime.log.append(Notice(text=text, damaged=seqs))
        return
    if runtime.thread.kind is ThreadKind.MANUAL:  # Once it has ended, no `!stop` reaches a manual command.
        await runtime.sandbox.stop(task.id)
        text = f"{problem}, so I stopped the command."
    else:
        text = f"{problem}, so I ended the task. `!stop` here ends whatever it left running. You can then ask again."
    await runtime.log.append(*_withdrawals(runtime.state), Notice(text=text, damaged=seqs), *_failure_of(task, ""))


def _explain(error: Exception) -> str:
    if isinstance(error, ShellhandError):
        return str(error)
    logger.error("task failed", exc_info=error)
    return f"shellhand hit a fault of its own ({type(error).__name__}). Its log has more."


def _failure_of(task: Task, cause: str) -> list[Event]:
    events: list[Event] = []
    if task.action:
        events.append(unknown_outcome(task.action))
    through = max(task.seen_through, task.damaged_seq or 0)  # A reply that is lost may have seen all before it.
    events.append(Failed(question=task.question.ref, through=through, text=cause))
    return events


def _withdrawals(state: ThreadState) -> list[Event]:
    return [ApprovalDecided(approval=approval.id, outcome="withdrawn") for approval in state.open_approvals]


def _unchecked_stop(state: ThreadState, cause: str) -> Stopped:
    request = state.stops[0]
    if task := task_to_stop(state, request):
        return stop_messages.for_task(task, request, ended=(), survivors=(), unchecked=cause)
    return Stopped(question=None, through=request.seq, text=cause, unchecked=cause)
