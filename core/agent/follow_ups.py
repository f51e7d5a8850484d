"""The messages with which a thread goes on by itself: after a job, at a later run, or for alerts that came late."""

from datetime import datetime, timedelta

from core.events import Message
from core.thread.state import ThreadState
from core.values import Spend

_GATHERING = timedelta(seconds=60)
_LATER_RUN = "[It is time for the later run that you set. Your own note for it: {task!r}]"
_MORE_ALERTS = "[More alerts have come, as quoted above. Do for them what the task was: {task!r}]"


def going_on_from(question: Message, text: str, state: ThreadState) -> Message:
    """Its task shares the limits of the question's, or a task could keep itself going for ever."""
    return Message(
        ref=question.ref,
        author=question.author,
        text=text,
        resumes=question.topic,
        inherits=_spent_on(question, state),
        origin=question.origin,
        later_runs=question.later_runs,
        timezone=question.timezone,
    )


def next_follow_up(state: ThreadState) -> tuple[datetime, Message] | None:
    """Returns the earliest one, with the time at which it is due."""
    follow_ups = filter(None, [_later_run(state), _for_folded_alerts(state)])
    return min(follow_ups, key=lambda follow_up: follow_up[0], default=None)


def _later_run(state: ThreadState) -> tuple[datetime, Message] | None:
    if not state.later_run:
        return None
    put_off, question = state.later_run
    message = going_on_from(question, _LATER_RUN.format(task=put_off.task), state)
    return put_off.until, message.model_copy(update={"later_runs": put_off.number})


def _for_folded_alerts(state: ThreadState) -> tuple[datetime, Message] | None:
    """An alert that is no repeat must not go unseen because it came in a storm."""
    new = next((alert for alert in state.folded if not alert.is_repeat), None)
    first = (
        next((event for event in state.events if isinstance(event, Message) and event.origin), None) if new else None
    )
    if not new or not first:
        return None
    text = _MORE_ALERTS.format(task=first.topic)
    return new.at + _GATHERING, going_on_from(first, text, state).model_copy(update={"inherits": Spend()})


def _spent_on(question: Message, state: ThreadState) -> Spend:
    """Sums up the question's task, and each that has gone on from it. Each counts as a step at the least."""
    spends = [task.ending.spend for task in state.tasks.values() if task.ending and task.question.ref == question.ref]
    return sum((spend for spend in spends if spend), Spend(steps=len(spends)))
