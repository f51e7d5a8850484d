"""Starts a thread's next task, and lets a thread with no task rest."""

from core.agent.asides import report_aside
from core.agent.briefing import new_briefing
from core.agent.moves import Rest
from core.agent.runtime import Runtime
from core.agent.sealing import seal_changes
from core.events import Event, Failed, Message, TaskStarted
from core.values import ThreadKind


async def start_task(runtime: Runtime, question: Message) -> bool:
    """Returns False if the task has to wait for a slot."""
    thread = runtime.thread
    await _seal_after_failure(runtime)
    if not await runtime.take_slot():
        return False
    briefing = None if thread.kind is ThreadKind.MANUAL else await new_briefing(runtime.services.logs, runtime.state)
    events: list[Event] = [TaskStarted(question=question.ref)]
    if briefing:
        events.append(briefing)
    await runtime.log.append(*events)
    return True


async def end_work(runtime: Runtime) -> None:
    await runtime.release_slot()
    await _seal_after_failure(runtime)
    runtime.services.fuse.forget(runtime.thread)


async def rest(runtime: Runtime, move: Rest) -> None:
    thread = runtime.thread
    services = runtime.services
    await end_work(runtime)
    if thread.kind is ThreadKind.ASIDE:
        await report_aside(runtime)
    if move.wake_in is None:  # Otherwise the thread stays unfinished, so that a restart finds it.
        await services.logs.database.run(lambda db: db.threads.mark_driven(thread, move.seq))


async def _seal_after_failure(runtime: Runtime) -> None:
    """The cause may be the sandbox itself, so the thread was told first."""
    task = runtime.state.last_task
    if task and isinstance(task.ending, Failed) and task.ending.seq > runtime.seq_at_start:
        await seal_changes(runtime.sandbox, task)
