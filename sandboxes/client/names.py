"""Names the places of threads, tasks and actions in the host's state."""

from core.ports.sandbox import ActionId, TaskId


def thread_name(thread: str) -> str:
    return f"threads/{thread}"


def task_name(task: TaskId) -> str:
    return f"tasks/{task.thread}-{task.seq}"


def action_name(action: ActionId) -> str:
    return f"{task_name(action.task)}/{action.seq}"
