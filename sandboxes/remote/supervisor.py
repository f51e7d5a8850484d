"""Makes a process a supervisor, which stays the ancestor of all that it starts.

A supervisor outlives the SSH connection. It adopts orphans, so `setsid`, `nohup` and double forks stay in its tree,
and it resigns or ends only when the kernel says that the tree is empty.
"""

from __future__ import annotations

import os
import select
import sys
from typing import Callable

from . import processes
from .state import State

_WAIT_PROGRAM = "import posix; print(end='shellhand', file=open('/proc/self/comm', 'w'))\nwhile 1: posix.wait()"


def take_on(state: State, action: str) -> None:
    """From now on, a stop takes this process's descendants for the action's."""
    processes.adopt_orphans(True)
    state.write(f"{action}/supervisor", processes.identity_of(os.getpid()))


def resign(state: State, action: str) -> None:
    """Frees this process for other work. Raises `OSError` if a stop could still take it for the action's."""
    state.delete(f"{action}/supervisor")
    processes.adopt_orphans(False)


class Supervisor:
    """A new process that supervises whatever `work` starts."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work_ends, writer = os.pipe()
        pid = os.fork()
        if pid == 0:
            try:
                processes.detach()
                processes.adopt_orphans(True)
                work()
                os.close(writer)
                _wait_for_children()
            finally:
                os._exit(0)
        os.close(writer)
        self.identity = processes.identity_of(pid)

    def wait(self, seconds: float) -> None:
        """Waits at most this long for the end of the work."""
        select.select([self._work_ends], [], [], seconds)


def _wait_for_children() -> None:
    """Waits as a bare Python, which takes a quarter of the memory, because a terminal may be idle for hours."""
    os.waitpid(-1, os.WNOHANG)  # This raises if there are no children, and the supervisor then exits.
    os.execve(sys.executable, ["shellhand", "-Sc", _WAIT_PROGRAM], {"PYTHONHOME": sys.base_prefix})
