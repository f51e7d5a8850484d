"""Starts a thread's next task, and lets a thread with no task rest."""

from core.agent.asides import report_aside
from core.agent.briefing import new_briefing
from core.agent.moves import Rest
from core.agent.runtime import Runtime
from core.events import Event, Message, TaskStarted
from core.values import ThreadKind


async def start_task(runtime: Runtime, question: Message) -> bool:
    """Returns False if the task has to wait for a slot."""
    thread = runtime.thread
    if not await runtime.take_slot():
        return False
    briefing = None if thread.kind is ThreadKind.MANUAL else await new_briefing(runtime.services.logs, runtime.state)
    events: list[Event] = [TaskStarted(question=question.ref)]
    if briefing:
        events.append(briefing)
    await runtime.log.append(*events)
    return True


async def rest(runtime: Runtime, move: Rest) -> None:
    thread = runtime.thread
    services = runtime.services
    await runtime.release_slot()
    if thread.kind is ThreadKind.ASIDE:
        await report_aside(runtime)
    services.fuse.forget(thread)
    if move.wake_in is None:  # With an open approval the thread stays unfinished, so that a restart finds it.
        await services.logs.database.run(lambda db: db.threads.mark_driven(thread, move.seq))
