"""The last bound on model calls. Every other one is read from the log, and so fails if a reply never gets there."""

from core.errors import ShellhandError
from core.ports.sandbox import TaskId
from core.thread.log import Task
from core.values import Thread

_MOST_TURNS = 10  # With no step between. Blank replies, a nudge and summing up take five at the most.


class Fuse:
    def __init__(self) -> None:
        self._turns: dict[Thread, tuple[tuple[TaskId, int], int]] = {}

    def count_turn(self, thread: Thread, task: Task) -> None:
        place = (task.id, task.steps)
        last_place, turns = self._turns.get(thread, (place, 0))
        turns = turns + 1 if place == last_place else 1
        self._turns[thread] = place, turns
        if turns > _MOST_TURNS:
            raise ShellhandError(
                f"I asked the model {_MOST_TURNS} times and got no further, so I stopped. The bot's log has more."
            )

    def forget(self, thread: Thread) -> None:
        self._turns.pop(thread, None)
