"""The last bound on model calls. Every other bound is read from the log, and so fails if a reply never gets there."""

from dataclasses import dataclass

from core.errors import ShellhandError
from core.ports.sandbox import TaskId
from core.thread.task import Task
from core.values import Thread

_MAX_TURNS_WITHOUT_A_STEP = 10  # Blank replies, a nudge and summing up take five at the most.


@dataclass
class _Count:
    task: TaskId
    steps: int
    turns: int = 0


class Fuse:
    def __init__(self) -> None:
        self._counts: dict[Thread, _Count] = {}

    def count_turn(self, thread: Thread, task: Task) -> None:
        count = self._counts.get(thread)
        if not count or count.task != task.id or count.steps != task.steps:
            count = _Count(task.id, task.steps)
            self._counts[thread] = count
        count.turns += 1
        if count.turns > _MAX_TURNS_WITHOUT_A_STEP:
            raise ShellhandError(
                f"I asked the model {_MAX_TURNS_WITHOUT_A_STEP} times and got no further, so I stopped. "
                "The bot's log has more."
            )

    def forget(self, thread: Thread) -> None:
        self._counts.pop(thread, None)
