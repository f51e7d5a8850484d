"""What a thread is told about a stop."""

from collections.abc import Sequence

from core.events import Message, Stopped, StopRequested
from core.text.cutting import one_line
from core.text.wording import count
from core.thread.task import Task

LATER_RUN_CANCELLED = "The later run is cancelled."
_MAX_LISTED = 10
_PRIVATE_PROCESS = "a process of a private thread"


def for_task(
    task: Task, request: StopRequested, ended: Sequence[str], survivors: Sequence[str], unchecked: str | None
) -> Stopped:
    cause = ", since its question was deleted" if request.is_deletion else ""
    return _with_findings(task.question.ref, request, f"Stopped{cause}.", ended, survivors, unchecked)


def for_jobs(request: StopRequested, ended: Sequence[str], survivors: Sequence[str], unchecked: str | None) -> Stopped:
    return _with_findings(None, request, "Stopped this thread's jobs.", ended, survivors, unchecked)


def for_later_run(request: StopRequested) -> Stopped:
    return Stopped(question=None, through=request.seq, text=f"Stopped. {LATER_RUN_CANCELLED}", cancels_later_run=True)


def for_alerts(request: StopRequested, alerts: int) -> Stopped:
    text = f"Stopped. I won't look at the {count(alerts, 'alert')} that waited here."
    return Stopped(question=None, through=request.seq, text=text)


def for_waiting_task(
    question: Message, request: StopRequested, ended: Sequence[str], survivors: Sequence[str], unchecked: str | None
) -> Stopped:
    of_jobs = for_jobs(request, ended, survivors, unchecked)
    text = "Stopped before the task had begun."
    if ended or survivors or unchecked:
        text += f" {of_jobs.text}"
    return of_jobs.model_copy(update={"question": question.ref, "text": text})


def for_other_tasks(request: StopRequested, outcomes: Sequence[Stopped]) -> Stopped:
    if not outcomes:
        return Stopped(question=None, through=request.seq, text="Stopped. No task was running.")
    ended = tuple(process for outcome in outcomes for process in outcome.ended)
    survivors = tuple(process for outcome in outcomes for process in outcome.survivors)
    unchecked = next((outcome.unchecked for outcome in outcomes if outcome.unchecked), None)
    return _with_findings(None, request, f"Stopped {count(len(outcomes), 'task')}.", ended, survivors, unchecked)


def without_names(stopped: Stopped) -> Stopped:
    """Keeps the number of a private thread's processes, but not their command lines."""
    ended = tuple(_PRIVATE_PROCESS for _ in stopped.ended)
    survivors = tuple(_PRIVATE_PROCESS for _ in stopped.survivors)
    return stopped.model_copy(update={"ended": ended, "survivors": survivors})


def _with_findings(
    question: str | None,
    request: StopRequested,
    opening: str,
    ended: Sequence[str],
    survivors: Sequence[str],
    unchecked: str | None,
) -> Stopped:
    return Stopped(
        question=question,
        through=request.seq,
        text=f"{opening} {_findings(ended, survivors, unchecked)}",
        ended=tuple(ended),
        survivors=tuple(survivors),
        unchecked=unchecked,
    )


def _findings(ended: Sequence[str], survivors: Sequence[str], unchecked: str | None) -> str:
    findings = []
    if ended:
        findings.append(f"Ended {count(len(ended), 'process')}:{_bullets(ended)}")
    if survivors:
        findings.append(f"Still running, because they could not be killed:{_bullets(survivors)}")
    if unchecked:
        findings.append(f"I could not check that its processes are gone. {unchecked}")
    return "\n".join(findings) or "It had no process running."


def _bullets(processes: Sequence[str]) -> str:
    lines = [one_line(process, 120) for process in processes[:_MAX_LISTED]]
    if len(processes) > _MAX_LISTED:
        lines.append(f"and {len(processes) - _MAX_LISTED:,} more")
    return "".join(f"\n• {line}" for line in lines)
