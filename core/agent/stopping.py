"""Carrying out a stop: end the task's processes, check, and only then say so."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from core import tools
from core.errors import SandboxError
from core.events import ActionEnded, Answered, ApprovalDecided, Stopped, StopRequested
from core.ports.sandbox import Sandbox, StopReport
from core.ports.search import SearchService
from core.risk.scripts import ShellContext
from core.risk.submission import Submission
from core.store.threads import Threads
from core.text.cutting import clip
from core.text.wording import count
from core.thread.log import Log, Task
from core.tools.base import NotAllowedError, ToolContext
from core.values import Thread

_PATIENCE_SECONDS = 30
_MOST_LISTED = 10


class _ClosedGate:
    async def clear(self, action: Submission | None, *, thought: str, part: int, terminal: ShellContext) -> None:
        raise NotAllowedError("the task was stopped.")


async def carry_out_stop(log: Log, sandbox: Sandbox, search: SearchService, threads: Threads) -> None:
    request = log.stops[0]
    task = _task_to_stop(log, request)
    if log.unread and log.unread[0].seq < request.seq and not log.task:
        text = "Stopped before the task had begun."
        await log.append(Stopped(question=log.unread[0].ref, through=request.seq, text=text))
    elif task:
        await _stop_task(log, task, request, ToolContext(sandbox, _ClosedGate(), search, threads.database.masker))
    else:
        others = [thread for name in request.others for thread in await threads.named(name)]
        tasks = [stopped for thread in others if (stopped := await _await_stop(threads, thread, log.thread)).question]
        if tasks and all(thread.parent == log.thread.id for thread in others):  # They have said so here themselves.
            await log.append(Stopped(question=None, through=request.seq, text=""))
        else:
            await log.append(_summary(request, tasks))


def _task_to_stop(log: Log, request: StopRequested) -> Task | None:
    """The running task, or the last one if it may have left work going that nobody asked for."""
    match log.last_task and log.last_task.ending:
        case Answered(seq=seq) if seq < request.seq:
            return None
        case Stopped(survivors=(), unchecked=None):
            return None
    return log.last_task


async def _stop_task(log: Log, task: Task, request: StopRequested, means: ToolContext) -> None:
    if approval := log.open_approval:
        await log.append(ApprovalDecided(approval=approval.request.seq, outcome="withdrawn", by=(request.by,)))
    report, unchecked = StopReport(), None
    results: list[ActionEnded] = [tools.unknown_outcome(task.action)] if task.action else []
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            report = await means.sandbox.stop_setup()
            left = set(task.sandboxes)
            async for name in _sandboxes_to_stop(task, means.sandbox):
                own = await means.sandbox.stop(task.id)
                report = StopReport([*report.ended, *own.ended], [*report.survivors, *own.survivors])
                left.discard(name)
            if left:
                raise SandboxError(f"It ran on {' and '.join(sorted(left))}, which this channel no longer uses.")
            if task.action and tools.can_join(task.action) and not report.survivors:
                results = [await tools.perform(task, means)]  # For its output so far.
    except (SandboxError, TimeoutError) as error:
        unchecked = str(error) or "The sandbox did not answer."
    stopped = Stopped(
        question=task.question.ref,
        through=request.seq,
        text=f"Stopped. {_findings(report.ended, report.survivors, unchecked)}",
        ended=tuple(report.ended),
        survivors=tuple(report.survivors),
        unchecked=unchecked,
    )
    await log.append(*results, stopped)


async def _sandboxes_to_stop(task: Task, sandbox: Sandbox) -> AsyncIterator[str]:
    """Turns to each in turn. Another process may have followed a change of the settings before this one has."""
    first = sandbox.name
    if first in task.sandboxes or (task.has_acted and not task.sandboxes):
        yield first
    if task.sandboxes - {first}:
        await sandbox.follow_settings()
        if sandbox.name in task.sandboxes - {first}:
            yield sandbox.name


async def _await_stop(threads: Threads, thread: Thread, viewer: Thread) -> Stopped:
    """As much of it as may be shown in the thread where the stop was asked for."""
    log = await Log.load(threads, thread)
    while log.stops:
        await asyncio.sleep(0.02)
        await log.append()
    stopped = next(event for event in reversed(log.events) if isinstance(event, Stopped))
    if not await threads.is_hidden(thread, viewer):
        return stopped
    unnamed = {
        name: ("a process of a private thread",) * len(getattr(stopped, name)) for name in ("ended", "survivors")
    }
    return stopped.model_copy(update=unnamed)


def _summary(request: StopRequested, tasks: list[Stopped]) -> Stopped:
    if not tasks:
        return Stopped(question=None, through=request.seq, text="Stopped. No task was running.")
    ended = tuple(line for task in tasks for line in task.ended)
    survivors = tuple(line for task in tasks for line in task.survivors)
    unchecked = next((task.unchecked for task in tasks if task.unchecked), None)
    text = f"Stopped {count(len(tasks), 'task')}. {_findings(ended, survivors, unchecked)}"
    return Stopped(question=None, through=request.seq, text=text, ended=ended, survivors=survivors, unchecked=unchecked)


def _findings(ended: Sequence[str], survivors: Sequence[str], unchecked: str | None) -> str:
    findings = []
    if ended:
        findings.append(f"Ended {count(len(ended), 'process')}:{_listed(ended)}")
    if survivors:
        findings.append(f"Still running, because they could not be killed:{_listed(survivors)}")
    if unchecked:
        findings.append(f"I could not check that its processes are gone. {unchecked}")
    return "\n".join(findings) or "It had no process running."


def _listed(processes: Sequence[str]) -> str:
    lines = [clip(" ".join(process.split()), 120) for process in processes[:_MOST_LISTED]]
    if len(processes) > _MOST_LISTED:
        lines.append(f"and {len(processes) - _MOST_LISTED:,} more")
    return "".join(f"\n• {line}" for line in lines)
