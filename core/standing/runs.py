"""What a schedule's run begins with, and what its outcome does to the schedule. These are pure functions."""

from datetime import datetime, timedelta
from itertools import islice, takewhile

from core.events import Announced, Answered, Failed, Message
from core.store.schedules import Schedule
from core.text.cutting import clip
from core.text.wording import count
from core.thread.state import ThreadState
from core.values import STANDING_PREFIX, Quote

MAX_FAILURES = 3
_LATE_AFTER = timedelta(minutes=1)
_MAX_MISSED_COUNTED = 999
_MAX_TASK_SHOWN = 500
_MAX_ANSWER_TOLD = 4000


def opening_of(schedule: Schedule, now: datetime, key: str) -> tuple[Announced, Message]:
    lateness = _lateness(schedule, now)
    lines = [f"⏰ {_title(schedule)}: {clip(schedule.task, _MAX_TASK_SHOWN)}", lateness]
    quotes = [schedule.last_answer] if schedule.last_answer else []
    if lateness:
        quotes.append(Quote(author="shellhand", text=lateness))
    question = Message(
        ref=f"{STANDING_PREFIX}{key}",
        author=schedule.owner or schedule.origin.stand_in,
        text=schedule.task,
        quotes=tuple(quotes),
        origin=schedule.origin,
        timezone=schedule.timezone,
    )
    return Announced(text="\n".join(filter(None, lines)), may_stay_silent=True), question


def after_run(schedule: Schedule, run: ThreadState) -> tuple[Schedule, Announced | None]:
    """Counts a run that is over. A stop counts neither for the schedule nor against it."""
    endings = [task.ending for task in run.tasks.values() if task.question.origin and task.ending]
    changes: dict[str, object] = {"open_run": None}
    if answers := [ending for ending in endings if isinstance(ending, Answered) and ending.text]:
        author = f"Your answer in the run of {schedule.rule.local(answers[-1].at)}, the last that had one"
        changes["last_answer"] = Quote(author=author, text=clip(answers[-1].text, _MAX_ANSWER_TOLD))
    last = endings[-1] if endings else None
    if isinstance(last, Answered | Failed):
        changes["failures"] = schedule.failures + 1 if isinstance(last, Failed) else 0
    counted = schedule.model_copy(update=changes)
    if not last or counted.failures < MAX_FAILURES or counted.is_paused:
        return counted, None
    cause = f"its last {MAX_FAILURES} runs have failed. The last said: {clip(last.text, 500)}"
    text = f"⏸️ {_title(schedule)} is paused, since {cause}\n!reschedule {schedule.number} resumes it."
    return counted.model_copy(update={"is_paused": True}), Announced(text=text, notifies=_owners(schedule))


def skipping(schedule: Schedule, obstacle: str) -> Announced:
    return Announced(text=f"⏸️ {_title(schedule)} does not run while {obstacle}.")


def _lateness(schedule: Schedule, now: datetime) -> str:
    later_ones = takewhile(lambda due: due <= now, schedule.rule.runs_after(schedule.due_at))
    missed = len(list(islice(later_ones, _MAX_MISSED_COUNTED + 1)))
    if not missed and now - schedule.due_at < _LATE_AFTER:
        return ""
    late = f"This run is late: it was due {schedule.rule.local(schedule.due_at)}, when shellhand could not start it."
    if missed > _MAX_MISSED_COUNTED:
        return f"{late} It stands for all later runs too."
    return f"{late} It stands for {count(missed, 'later run')} too." if missed else late


def _title(schedule: Schedule) -> str:
    whose = schedule.label or (f"from {schedule.owner.name}" if schedule.owner else "")
    return f"Schedule {schedule.number} ({whose})"


def _owners(schedule: Schedule) -> tuple[str, ...]:
    return (schedule.owner.id,) if schedule.owner else ()
