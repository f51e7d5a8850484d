"""Starts a supervisor: a detached process that stays the ancestor of all that it starts.

A supervisor outlives the SSH connection. It adopts orphans, so `setsid`, `nohup` and double forks stay in its tree,
and it ends only when the kernel says that the tree is empty.
"""

from __future__ import annotations

import os
import select
import sys
from contextlib import suppress
from typing import Callable

from . import processes

_WAIT_PROGRAM = "import posix; print(end='shellhand', file=open('/proc/self/comm', 'w'))\nwhile 1: posix.wait()"


class Supervisor:
    def __init__(self, work: Callable[[Callable[[], None]], None]) -> None:
        """Runs `work(report)` in the new process. Each call of `report` ends one `wait` here."""
        self._reports, writer = os.pipe()
        pid = os.fork()
        if pid == 0:
            try:
                _detach()
                work(lambda: _report(writer))
                os.close(writer)
                _wait_for_children()
            finally:
                os._exit(0)
        os.close(writer)
        process = processes.look_up(pid)
        self.identity = process.identity if process else f"{pid}-ended"

    def wait(self, seconds: float) -> None:
        """Waits at most this long for the next report, or for the end of the work."""
        if select.select([self._reports], [], [], seconds)[0]:
            os.read(self._reports, 1)


def _wait_for_children() -> None:
    """Waits as a bare Python, which takes a quarter of the memory, because a terminal may be idle for hours."""
    os.waitpid(-1, os.WNOHANG)  # This raises if there are no children, and the supervisor then exits.
    os.execve(sys.executable, ["shellhand", "-Sc", _WAIT_PROGRAM], {"PYTHONHOME": sys.base_prefix})


def _detach() -> None:
    os.setsid()
    processes.adopt_orphans()
    null = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(null, stream)


def _report(writer: int) -> None:
    with suppress(BrokenPipeError):  # The connection may be gone by now.
        os.write(writer, b".")
