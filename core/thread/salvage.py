"""Folds a log that may be damaged. What can't be used is set aside, and spoils only the task that it falls in."""

from core.events import ActionEnded, Event, Message, TaskStarted, Unreadable
from core.ports.sandbox import TaskId
from core.thread.state import ThreadState
from core.thread.task import Task
from core.values import UNKNOWN_PERSON


def apply_or_set_aside(state: ThreadState, event: Event) -> None:
    if isinstance(event, Unreadable):
        _set_aside(state, event)
        return
    try:
        state.apply(event)
        if isinstance(event, ActionEnded):
            state.start_of(event)  # Whatever shows a result needs its start.
    except Exception:
        del state.events[event.seq - 1 :]
        question_ref = event.question if isinstance(event, TaskStarted) else ""
        _set_aside(state, Unreadable(seq=event.seq, at=event.at, stored_type=event.type), question_ref)


def _set_aside(state: ThreadState, event: Unreadable, question_ref: str = "") -> None:
    state.apply(event)
    state.untold_damage.append(event.seq)
    may_have_begun_a_task = event.stored_type == "task_started" or (state.unread and not state.task)
    if may_have_begun_a_task:
        state.last_task = _assumed_task(state, event, question_ref)
    if event.stored_type == "stopped":
        state.stops = []  # Otherwise the stop would be carried out again, on a later task.
    if state.task:
        state.task.damaged_seq = event.seq


def _assumed_task(state: ThreadState, start: Unreadable, question_ref: str) -> Task:
    """With this, the question is not taken up a second time, and a stop finds the task's processes."""
    question = state.unread[0] if state.unread else Message(ref=question_ref, author=UNKNOWN_PERSON, text="")
    task_id = TaskId(state.thread.id, start.seq, state.thread.parent_id)
    return Task(task_id, question, start.at, seen_through=start.seq)
