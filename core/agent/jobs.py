"""Watches a thread's jobs with no model, and has the agent go on when one ends after its task."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from core.agent.follow_ups import going_on_from
from core.agent.runtime import Runtime
from core.errors import SandboxError, ShellhandError
from core.events import Answered, Event, JobEnded
from core.ports.jobs import JobReport
from core.ports.sandbox import ActionId, Sandbox
from core.text.cutting import excerpt
from core.text.escapes import plain_text
from core.text.masking.masker import Masker
from core.thread.state import Job, ThreadState

_PATIENCE_SECONDS = 3  # A step that ends sooner is not worth turning into a job.
_CHECK_SECONDS = 10
_MIN_PAUSE_SECONDS = 1
_MAX_PAUSE_SECONDS = 15
_GO_ON = "[Job {number} has ended. Go on from there, or say how it went.]"


async def note_ended_jobs(runtime: Runtime) -> bool:
    """Returns whether any has ended. A sandbox that can't be reached is asked again later."""
    has_any_ended = False
    for job in list(runtime.state.jobs.values()):
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                report = await check(job, runtime.sandbox)
        except (SandboxError, TimeoutError):
            break
        if report.ending != "running":
            await runtime.log.append(*_events_for(job, report, runtime.state, runtime.services.logs.masker))
            has_any_ended = True
    return has_any_ended


def seconds_to_next_check(state: ThreadState) -> float:
    """A job that has run for long is likely to go on for long."""
    if not state.jobs:
        return math.inf
    age = (datetime.now(UTC) - max(job.action.at for job in state.jobs.values())).total_seconds()
    return min(max(age / 20, _MIN_PAUSE_SECONDS), _MAX_PAUSE_SECONDS)


@contextmanager
def hurrying_for_people(runtime: Runtime, action: ActionId) -> Iterator[None]:
    """Has a long step return early when a message comes, so that the model reads it now."""
    watching = asyncio.create_task(_hurry_when_someone_writes(runtime, action))
    try:
        yield
    finally:
        watching.cancel()


async def _hurry_when_someone_writes(runtime: Runtime, action: ActionId) -> None:
    await asyncio.sleep(_PATIENCE_SECONDS)
    has_changed = asyncio.Event()
    with suppress(ShellhandError), runtime.services.logs.bus.follow(runtime.thread, lambda _: has_changed.set()):
        await runtime.log.catch_up()
        while not runtime.state.unread:
            await has_changed.wait()
            has_changed.clear()
            await runtime.log.catch_up()
        await runtime.sandbox.hurry(action)


async def check(job: Job, sandbox: Sandbox) -> JobReport:
    if job.action.sandbox != sandbox.name:
        await sandbox.follow_settings()
    if job.action.sandbox != sandbox.name:  # The channel has moved to another sandbox.
        return JobReport("unknown")
    return await sandbox.check_job(job.task.id.thread, job.number)


def end_of(job: Job, report: JobReport, masker: Masker) -> JobEnded:
    output = masker.hide(plain_text(report.output))  # A secret that had been cut in two would not be found.
    return JobEnded(
        number=job.number,
        command=job.action.input,
        ok=report.status == 0,
        outcome=report.outcome,
        output=excerpt(output, lines=40, size=4000),
        is_told=True,
    )


def _events_for(job: Job, report: JobReport, state: ThreadState, masker: Masker) -> list[Event]:
    ending = job.task.ending
    ended = end_of(job, report, masker)
    # People who have stopped the job, or have muted the thread, want no more of it.
    if not isinstance(ending, Answered) or report.ending == "stopped" or state.is_muted or state.task:
        return [ended]
    return [ended, going_on_from(job.task.question, _GO_ON.format(number=job.number), state)]
