"""Names the places of threads, tasks and actions in the host's state."""

import re

from core.ports.sandbox import ActionId, TaskId


def thread_name(thread: str) -> str:
    return f"threads/{thread}"


def task_name(task: TaskId) -> str:
    return f"tasks/{task.thread}-{task.seq}"


def action_name(action: ActionId) -> str:
    return f"{task_name(action.task)}/{action.seq}"


def parse_task_name(name: str | None) -> TaskId | None:
    """The name comes from the host, so it may be anything."""
    found = re.fullmatch(r"tasks/([\w-]{1,64})-([0-9]{1,9})", name or "")
    return TaskId(found[1], int(found[2])) if found else None


def parse_action_name(name: str | None) -> ActionId | None:
    of_task, _, seq = (name or "").rpartition("/")
    task = parse_task_name(of_task)
    return ActionId(task, int(seq)) if task and re.fullmatch("[0-9]{1,9}", seq) else None
