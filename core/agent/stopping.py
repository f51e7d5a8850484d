"""Carries out a stop: ends the task's processes, checks that they are gone, and only then says so."""

import asyncio
from dataclasses import dataclass, field

from core.agent import jobs, stop_messages
from core.agent.sealing import seal_changes
from core.errors import SandboxError
from core.events import Answered, ApprovalDecided, Event, JobEnded, Notice, QuestionClosed, Stopped, StopRequested
from core.pictures.conversion import Converter
from core.ports.sandbox import ActionId, Sandbox, StopReport
from core.ports.search import SearchService
from core.risk.scripts import ShellContext
from core.risk.submission import Submission
from core.store.database import urgently
from core.text.masking.masker import Masker
from core.thread.gallery import Gallery
from core.thread.log import ThreadLog, ThreadLogs
from core.thread.privacy import is_hidden
from core.thread.state import Job, ThreadState
from core.thread.task import Task
from core.tools.base import Action, NotAllowedError, ToolContext, unknown_outcome
from core.tools.registry import toolset_for, traits_of
from core.values import Thread, ThreadKind

_TIMEOUT_SECONDS = 30
_POLL_SECONDS = 0.02


class _ClosedGate:
    async def clear(self, submission: Submission | None, *, thought: str, part: int, terminal: ShellContext) -> None:
        raise NotAllowedError("the task was stopped.")


@dataclass
class _Processes:
    """What the sandboxes have reported so far."""

    masker: Masker
    ended: list[str] = field(default_factory=list)
    survivors: list[str] = field(default_factory=list)
    unchecked: str | None = None  # Why a sandbox could not be asked.

    def add(self, report: StopReport) -> None:
        """Command lines are masked here, since the message cuts them short, and might cut a secret in two."""
        self.ended += map(self.masker.hide, report.ended)
        self.survivors += map(self.masker.hide, report.survivors)


async def stop(
    logs: ThreadLogs, log: ThreadLog, request: StopRequested, sandbox: Sandbox, search: SearchService
) -> None:
    state = log.state
    with urgently():
        for approval in state.open_approvals:
            await log.append(ApprovalDecided(approval=approval.id, outcome="withdrawn", by=(request.by,)))
        if request not in state.stops:  # Another process has carried it out meanwhile, and a new task may be running.
            return
        if state.task and (question := state.task.open_question):
            await log.append(QuestionClosed(question=question.id, outcome="withdrawn", by=request.by))
        has_later_run = state.later_run is not None
        if has_later_run and (state.task or state.unread or state.jobs):
            await log.append(Notice(text=stop_messages.LATER_RUN_CANCELLED))
        of_jobs = await _end_jobs(log, request, sandbox, logs.masker)
        if not state.task and state.unread and state.unread[0].seq < request.seq:
            findings = (of_jobs.ended, of_jobs.survivors, of_jobs.unchecked)
            await log.append(stop_messages.for_waiting_task(state.unread[0], request, *findings))
        elif task := task_to_stop(state, request):
            is_manual = log.thread.kind is ThreadKind.MANUAL
            gallery = Gallery(logs.database, log.thread, Converter())
            context = ToolContext(sandbox, _ClosedGate(), search, logs.masker, gallery, is_manual=is_manual)
            await _stop_task(log, task, request, context, of_jobs)
        elif of_jobs.ended or of_jobs.survivors or of_jobs.unchecked:
            await log.append(stop_messages.for_jobs(request, of_jobs.ended, of_jobs.survivors, of_jobs.unchecked))
        elif has_later_run:
            await log.append(stop_messages.for_later_run(request))
        elif alerts := sum(not alert.is_repeat for alert in state.folded):
            await log.append(stop_messages.for_alerts(request, alerts))
        else:
            await log.append(await _sum_up_other_threads(logs, log.thread, request))


def task_to_stop(state: ThreadState, request: StopRequested) -> Task | None:
    """Returns the running task, or the last one if it may have left work going that nobody asked for."""
    ending = state.last_task.ending if state.last_task else None
    if isinstance(ending, Answered) and ending.seq < request.seq:
        return None
    if isinstance(ending, Stopped) and not ending.survivors and ending.unchecked is None:
        return None
    return state.last_task


async def _end_jobs(log: ThreadLog, request: StopRequested, sandbox: Sandbox, masker: Masker) -> _Processes:
    """A job that could not be ended is still watched. Deleting a question ends only the jobs of its own task."""
    processes = _Processes(masker)
    for job in [job for job in log.state.jobs.values() if not request.is_deletion or job.task is log.state.task]:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                await _end_job(log, job, sandbox, processes)
        except (SandboxError, TimeoutError) as error:
            processes.unchecked = str(error) or "The sandbox did not answer."
            break
    return processes


async def _end_job(log: ThreadLog, job: Job, sandbox: Sandbox, processes: _Processes) -> None:
    found = await jobs.check(job, sandbox)  # After a reset, its number may be another thread's.
    if job.action.sandbox != sandbox.name:
        processes.unchecked = f"Job {job.number} ran on {job.action.sandbox}, which this channel no longer uses."
    if found.ending != "running":
        await log.append(jobs.end_of(job, found, processes.masker))
        return
    report = await sandbox.kill(job.number)
    processes.add(report)
    if not report.survivors:
        await log.append(JobEnded(number=job.number, command=job.action.input, ok=False, outcome="was stopped"))


async def _stop_task(
    log: ThreadLog, task: Task, request: StopRequested, context: ToolContext, processes: _Processes
) -> None:
    unchecked = processes.unchecked
    result = unknown_outcome(task.action) if task.action else None
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            await _end_processes(task, context.sandbox, processes)
            has_output_to_fetch = not processes.survivors and not task.damaged_seq
            if has_output_to_fetch and task.action and traits_of(task.action.tool).can_be_joined:
                action = toolset_for(log.thread).parse(task.calls[0])
                assert isinstance(action, Action)
                # The action can't start any more, so this only fetches its output so far.
                result = await action.perform(ActionId(task.id, task.action.seq), context)
    except (SandboxError, TimeoutError) as error:
        unchecked = str(error) or "The sandbox did not answer."
    events: list[Event] = [result] if result else []
    events.append(stop_messages.for_task(task, request, processes.ended, processes.survivors, unchecked))
    await log.append(*events)
    if not unchecked:
        await seal_changes(context.sandbox, task)


async def _end_processes(task: Task, sandbox: Sandbox, processes: _Processes) -> None:
    processes.add(await sandbox.stop_setup())
    remaining = set(task.sandbox_names)
    is_unnamed = task.has_acted and not remaining  # Database schema 4 did not store the sandbox's name.
    if is_unnamed or sandbox.name in remaining:
        remaining.discard(sandbox.name)
        processes.add(await sandbox.stop(task.id))
    if remaining:  # Another process may have followed a change of the settings before this one has.
        await sandbox.follow_settings()
        if sandbox.name in remaining:
            remaining.discard(sandbox.name)
            processes.add(await sandbox.stop(task.id))
    if remaining:
        raise SandboxError(f"It ran on {' and '.join(sorted(remaining))}, which this channel no longer uses.")


async def _sum_up_other_threads(logs: ThreadLogs, here: Thread, request: StopRequested) -> Stopped:
    """This thread has no task, but the stop may have gone to others too."""
    found = await logs.database.run(lambda db: [db.threads.by_id(thread_id) for thread_id in request.others])
    others = [thread for thread in found if thread]
    outcomes = [await _wait_until_stopped(logs, thread, viewer=here) for thread in others]
    stopped_tasks = [outcome for outcome in outcomes if outcome.question or outcome.ended or outcome.cancels_later_run]
    if stopped_tasks and all(thread.parent_id == here.id for thread in others):
        return Stopped(question=None, through=request.seq, text="")  # Manual commands say so here themselves.
    return stop_messages.for_other_tasks(request, stopped_tasks)


async def _wait_until_stopped(logs: ThreadLogs, thread: Thread, viewer: Thread) -> Stopped:
    """Returns as much of the outcome as the viewer may be shown."""
    log = await logs.open(thread)
    while log.state.stops:
        await asyncio.sleep(_POLL_SECONDS)
        await log.catch_up()
    stopped = next(event for event in reversed(log.state.events) if isinstance(event, Stopped))
    if await logs.database.run(lambda db: is_hidden(db, thread, viewer)):
        return stop_messages.without_names(stopped)
    return stopped
