"""Reading the process table, and ending parts of it."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
from collections import defaultdict
from contextlib import suppress
from typing import Iterable, NamedTuple

_prctl = getattr(ctypes.CDLL(None), "prctl", lambda *_: -1)  # Elsewhere, the greeting asks for Linux.
_PR_SET_PDEATHSIG, _PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 1, 15, 36


class Process(NamedTuple):
    pid: int
    identity: str  # Unlike a pid, never given out twice.
    name: str
    state: str
    parent: int
    group: int
    foreground_group: int

    def read(self, name: str) -> bytes:
        return _read(f"/proc/{self.pid}/{name}")


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


BOOT = _read("/proc/sys/kernel/random/boot_id")[:8].decode()


def look_up(pid: int) -> Process | None:
    """The process, unless it is dead."""
    head, _, tail = _read(f"/proc/{pid}/stat").decode(errors="replace").rpartition(")")
    fields = tail.split()
    # A process whose first thread has ended shows as a zombie while its other threads run.
    if not fields or (fields[0] in "ZX" and fields[17] in ("0", "1")):
        return None
    return Process(
        pid=pid,
        identity=f"{pid}-{fields[19]}-{BOOT}",
        name=head.partition("(")[2],
        state=fields[0],
        parent=int(fields[1]),
        group=int(fields[2]),
        foreground_group=int(fields[5]),
    )


def find(identity: str) -> Process | None:
    process = look_up(int(identity.partition("-")[0]))
    return process if process and process.identity == identity else None


class Table:
    """Every living process at one moment."""

    def __init__(self) -> None:
        # Newest first: those are the likeliest to fork and be gone before they are read.
        pids = sorted((int(name) for name in os.listdir("/proc") if name.isdigit()), reverse=True)
        self.all = [process for process in map(look_up, pids) if process]
        self._children = defaultdict(list)
        for process in self.all:
            self._children[process.parent].append(process)

    def having(self, identities: Iterable[str]) -> list[Process]:
        wanted = set(identities)
        return [process for process in self.all if process.identity in wanted]

    def children(self, parents: Iterable[Process]) -> list[Process]:
        return [child for parent in parents for child in self._children[parent.pid]]

    def trees(self, roots: Iterable[Process]) -> list[Process]:
        """The roots and all their descendants, each after its parent."""
        found: dict[int, Process] = {}
        generation = list(roots)
        while generation:
            found.update((process.pid, process) for process in generation)
            generation = [child for child in self.children(generation) if child.pid not in found]

        def depth(process: Process) -> int:
            ancestors = 0
            while process.parent in found and ancestors < len(found):
                process, ancestors = found[process.parent], ancestors + 1
            return ancestors

        return sorted(found.values(), key=depth)

    def kill(self, victims: list[Process]) -> None:
        pids = {victim.pid for victim in victims}
        shared_groups = {process.group for process in self.all if process.pid not in pids}
        # A signal to a group also reaches members that were forked after the table was read.
        groups = {victim.group for victim in victims} - shared_groups
        targets = [*(victim.pid for victim in victims), *(-group for group in groups)]
        # Freeze all first, and parents before children, or a shell would go on to its next command.
        for target in targets:
            send(target, signal.SIGSTOP)
        refused = [str(target) for target in targets if not send(target, signal.SIGKILL)]
        if refused:  # What was started with sudo can be ended with it.
            with suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(["sudo", "-n", "kill", "-9", "--", *refused], capture_output=True, timeout=1)


def send(pid: int, number: int) -> bool:
    """False if this user may not signal it."""
    try:
        os.kill(pid, number)
    except ProcessLookupError:
        pass
    except PermissionError:
        return False
    return True


def rename(name: str) -> None:
    """Makes this process plain to see in `ps`, and keeps it out of the way of `pkill -f python`."""
    _prctl(_PR_SET_NAME, name.encode(), 0, 0, 0)
    start, end = map(int, _read("/proc/self/stat").rpartition(b")")[2].split()[45:47])  # Its command line.
    ctypes.memmove(start, name.encode().ljust(end - start, b"\0"), end - start)


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)


def adopt_orphans() -> None:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
