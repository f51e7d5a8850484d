"""Limits the work of judging one command, so that no input can stall the bot."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

MAX_CHARACTERS = 100_000  # This counts the command and all the scripts that it runs.
MAX_CPU_SECONDS = 1
_MAX_DEPTH = 30


class OverBudgetError(Exception):
    """The command is too long or too deeply nested to judge."""


class Budget:
    def __init__(self, cpu_seconds: float) -> None:
        self.characters_read = 0
        self._depth = 0
        self._deadline = time.thread_time() + cpu_seconds

    @contextmanager
    def one_level_deeper(self) -> Iterator[None]:
        """Raises `OverBudgetError` on entry if any limit has been passed."""
        if self._depth > _MAX_DEPTH or self.characters_read > MAX_CHARACTERS or time.thread_time() > self._deadline:
            raise OverBudgetError
        self._depth += 1
        yield
        self._depth -= 1
