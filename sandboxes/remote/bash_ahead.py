"""Starts a task's next bash while its model thinks, since that start is half of a short command's time."""

from __future__ import annotations

import os
from contextlib import suppress

from . import processes, threads
from .bash import Bash, Setting
from .messages import RunRequest
from .state import State


class BashAhead:
    def __init__(self) -> None:
        self._waiting: Bash | None = None
        self._last_task: str | None = None

    def take(self, state: State, setting: Setting) -> Bash:
        """Returns the bash that is waiting, if it fits, and otherwise a new one. Raises `OSError`."""
        bash, self._waiting = self._waiting, None
        if bash and bash.setting == setting and bash.process.poll() is None:
            return bash
        if bash:
            bash.discard()
        return Bash(state, setting)

    def prepare(self, state: State, last: RunRequest) -> None:
        """Where tasks take turns with a worker, a bash would mostly be started for the wrong one."""
        has_the_worker = last.task == self._last_task
        self._last_task = last.task
        if not has_the_worker:
            return
        start = threads.start_of(state, last.thread)
        processes.adopt_orphans(True)  # Before Linux 4.11, this counts only for the children that come after it.
        with suppress(OSError):
            self._waiting = Bash(state, setting_for(start, last.task, command=""))
        processes.adopt_orphans(False)


def setting_for(start: threads.Start, task: str, command: str) -> Setting:
    environment, definitions = start.shell
    needed = definitions.without(definitions.unused_by(command))
    return Setting(task, start.folder, os.stat(start.folder).st_ino, environment, needed)


BASH_AHEAD = BashAhead()  # Each worker has its own, since it is a process of its own.
