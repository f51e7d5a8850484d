"""Reads the process table, and ends parts of it."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
from collections import defaultdict
from contextlib import suppress
from typing import Iterable, NamedTuple

OWN_NAME = "shellhand"  # The watchdog does not count processes of this name as work.

# This module must import on any system, so that the greeting can say that Linux is needed.
_prctl = getattr(ctypes.CDLL(None), "prctl", lambda *_: -1)
_PR_SET_PDEATHSIG = 1
_PR_SET_NAME = 15
_PR_SET_CHILD_SUBREAPER = 36

# These are indexes into the fields of /proc/PID/stat that follow the process's name.
_STATE = 0
_PARENT = 1
_GROUP = 2
_FOREGROUND_GROUP = 5
_THREAD_COUNT = 17
_START_TIME = 19
_ARGUMENTS_START = 45
_ARGUMENTS_END = 46


class Process(NamedTuple):
    pid: int
    identity: str  # Unlike a pid, this is never given out twice.
    name: str
    state: str
    parent: int
    group: int
    foreground_group: int

    @property
    def is_sleeping(self) -> bool:
        return self.state == "S"

    @property
    def is_frozen(self) -> bool:
        return self.state == "T"

    def read(self, name: str) -> bytes:
        """Returns a file from the process's folder in /proc, or no bytes if it can't be read."""
        return _read(f"/proc/{self.pid}/{name}")


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


BOOT_ID = _read("/proc/sys/kernel/random/boot_id")[:8].decode()


def look_up(pid: int) -> Process | None:
    """Returns None if the process is dead."""
    head, _, tail = _read(f"/proc/{pid}/stat").decode(errors="replace").rpartition(")")
    fields = tail.split()
    if not fields:
        return None
    # A process whose first thread has ended shows as a zombie while its other threads run.
    if fields[_STATE] in "ZX" and fields[_THREAD_COUNT] in ("0", "1"):
        return None
    return Process(
        pid=pid,
        identity=f"{pid}-{fields[_START_TIME]}-{BOOT_ID}",
        name=head.partition("(")[2],
        state=fields[_STATE],
        parent=int(fields[_PARENT]),
        group=int(fields[_GROUP]),
        foreground_group=int(fields[_FOREGROUND_GROUP]),
    )


def identity_of(pid: int) -> str:
    process = look_up(pid)
    return process.identity if process else f"{pid}-ended"


def find(identity: str) -> Process | None:
    pid, _, _ = identity.partition("-")
    process = look_up(int(pid))
    return process if process and process.identity == identity else None


class Table:
    """Holds every process that was alive at one moment."""

    def __init__(self) -> None:
        # Read the newest first, because they are the likeliest to fork and be gone before they are read.
        pids = sorted((int(name) for name in os.listdir("/proc") if name.isdigit()), reverse=True)
        self.all = [process for process in map(look_up, pids) if process]
        self._children = defaultdict(list)
        for process in self.all:
            self._children[process.parent].append(process)

    def with_identities(self, identities: Iterable[str]) -> list[Process]:
        wanted = set(identities)
        return [process for process in self.all if process.identity in wanted]

    def children(self, parents: Iterable[Process]) -> list[Process]:
        return [child for parent in parents for child in self._children[parent.pid]]

    def trees(self, roots: Iterable[Process]) -> list[Process]:
        """Returns the roots and all their descendants, with each process after its parent."""
        found: dict[int, Process] = {}
        generation = list(roots)
        while generation:
            found.update((process.pid, process) for process in generation)
            generation = [child for child in self.children(generation) if child.pid not in found]

        def depth(process: Process) -> int:
            ancestors = 0
            while process.parent in found and ancestors < len(found):
                process = found[process.parent]
                ancestors += 1
            return ancestors

        return sorted(found.values(), key=depth)

    def kill(self, victims: list[Process]) -> None:
        pids = {victim.pid for victim in victims}
        groups_of_others = {process.group for process in self.all if process.pid not in pids}
        # A signal to a group also reaches members that were forked after the table was read.
        groups = {victim.group for victim in victims} - groups_of_others
        targets = [victim.pid for victim in victims] + [-group for group in groups]
        # Freeze all first, and parents before children, or a shell would go on to its next command.
        for target in targets:
            send_signal(target, signal.SIGSTOP)
        refused = []
        for target in targets:
            if not send_signal(target, signal.SIGKILL):
                refused.append(str(target))
        if refused:  # A process that was started with sudo can be ended with sudo.
            with suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(["sudo", "-n", "kill", "-9", "--", *refused], capture_output=True, timeout=1)


def send_signal(pid: int, number: int) -> bool:
    """Returns False if this user may not signal the process."""
    try:
        os.kill(pid, number)
    except ProcessLookupError:
        pass
    except PermissionError:
        return False
    return True


def rename(name: str) -> None:
    """Sets this process's name and command line, so that `ps` shows what it is and `pkill -f python` misses it."""
    _prctl(_PR_SET_NAME, name.encode(), 0, 0, 0)
    fields = _read("/proc/self/stat").rpartition(b")")[2].split()
    address = int(fields[_ARGUMENTS_START])
    size = int(fields[_ARGUMENTS_END]) - address
    ctypes.memmove(address, name.encode().ljust(size, b"\0"), size)


def detach() -> None:
    """Lets go of the SSH connection's session and streams."""
    os.setsid()
    null = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(null, stream)
    os.close(null)


def die_with_parent(is_on: bool) -> None:
    _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL) if is_on else 0, 0, 0, 0)


def adopt_orphans(is_on: bool) -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, int(is_on), 0, 0, 0)
