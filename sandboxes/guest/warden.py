"""Runs in process 1 of each sandbox that shellhand makes: keeps it within its limits, and says when it is idle.

It guards against accidents, and tells what happened. Hard limits, where a provider has them, are the kernel's.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import time
from collections import Counter
from contextlib import suppress

INCIDENTS, USED = "/dev/shm/shellhand-incidents", "/dev/shm/shellhand-used"
RESTED = os.path.expanduser("~/.local/state/shellhand/rested")

_TICK_SECONDS = 0.25
_MB = 2**20
_DISK_RESERVE = 256 * _MB  # What the bot and the other channels are left with.
_OURS = ("shellhand", "sshd", "sshd-session", "tmux: server")
_REACHED = "the sandbox reached its limit of"
_OOM_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")


def _read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _number(text: str, label: str) -> int:
    return int((text.partition(label)[2].split() or ["0"])[0])


class Process:
    def __init__(self, pid: int, status: str) -> None:
        self.pid, self.parent = pid, _number(status, "\nPPid:")
        self.name = status.partition("\n")[0].partition("\t")[2]
        self.state = status.partition("\nState:\t")[2][:1]
        self.threads = _number(status, "\nThreads:")
        self.memory = (_number(status, "\nRssAnon:") + _number(status, "\nRssShmem:")) * 1024
        self.is_ours = pid == 1 or self.name in _OURS or (self.name == "init" and self.parent == 1)


def _processes() -> dict[int, Process]:
    statuses = ((int(name), _read(f"/proc/{name}/status")) for name in os.listdir("/proc") if name.isdigit())
    return {pid: Process(pid, status) for pid, status in statuses if status}


def _kill(victims: list[Process]) -> None:
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for victim in victims:
            with suppress(OSError):
                os.kill(victim.pid, number)


def _report(text: str) -> None:
    with suppress(OSError), open(INCIDENTS, "a") as file:
        file.write(f"{text}\n")


def _disk_use() -> int:
    used, folders = 0, ["/"]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    found, is_folder = entry.stat(follow_symlinks=False), entry.is_dir(follow_symlinks=False)
                    used += found.st_blocks * 512 // (1 if is_folder else max(found.st_nlink, 1))
                    if is_folder and entry.path not in ("/proc", "/sys", "/dev", "/run"):
                        folders.append(entry.path)
    return used


class Warden:
    def __init__(self, memory_mb: int, max_processes: int, disk_mb: int, idle_seconds: int) -> None:
        self._memory_mb, self._max_processes, self._disk_mb = memory_mb, max_processes, disk_mb
        self._idle_seconds = idle_seconds
        self._oom_kills = 0
        self._written: dict[int, int] = {}
        self._disk_bound: int | None = None  # At least what it uses: the last count, and all that was written since.
        self._free = 0
        self._busy_at = time.time()

    def watch(self) -> None:
        """Returns when the sandbox may stop."""
        while True:
            time.sleep(_TICK_SECONDS)
            with suppress(OSError, ValueError, MemoryError):
                table = _processes()
                theirs = [process for process in table.values() if not process.is_ours and process.state != "Z"]
                self._limit_processes(table)
                self._limit_memory(table, theirs)
                self._limit_disk(theirs)
                if self._is_idle(table, theirs):
                    with suppress(OSError):
                        open(RESTED, "w").close()
                    return

    def _limit_processes(self, table: dict[int, Process]) -> None:
        if sum(process.threads for process in table.values()) < self._max_processes * 0.9:
            return
        sizes: Counter[int] = Counter()
        for process in table.values():
            sizes[_owner(process, table)] += 0 if process.is_ours else process.threads
        [(owner, size)] = sizes.most_common(1)
        if size < self._max_processes // 4:  # Many small jobs, and none to blame.
            return
        _report(f"{_REACHED} {self._max_processes} processes (max_processes), so its largest job was killed")
        for _ in range(100):  # Each round freezes more than can be forked meanwhile.
            job = [
                each
                for each in table.values()
                if not each.is_ours and each.state != "Z" and _owner(each, table) == owner
            ]
            if not job:
                break
            for process in job:
                with suppress(OSError):
                    os.kill(process.pid, signal.SIGSTOP)
            if all(process.state == "T" for process in job):
                _kill(job)
            table = _processes()

    def _limit_memory(self, table: dict[int, Process], theirs: list[Process]) -> None:
        limit = f"{_REACHED} {self._memory_mb:,} MB of memory (memory_mb)"
        if (kills := max(_number(_read(path), "oom_kill ") for path in _OOM_COUNTERS)) > self._oom_kills:
            self._oom_kills = kills
            _report(f"{limit}, so a process was killed")
        if theirs and sum(process.memory for process in table.values()) > self._memory_mb * _MB:
            # Forked workers share pages. This count is fair to them, and too slow to take each time.
            shares = {pid: _number(_read(f"/proc/{pid}/smaps_rollup"), "\nPss:") * 1024 for pid in table}
            if sum(shares[pid] or process.memory for pid, process in table.items()) > self._memory_mb * _MB:
                largest = max(theirs, key=lambda process: process.memory)
                _report(f"{limit}, so {largest.name} was killed")
                _kill([largest])

    def _limit_disk(self, theirs: list[Process]) -> None:
        before = self._written
        self._written = {each.pid: _number(_read(f"/proc/{each.pid}/io"), "\nwrite_bytes:") for each in theirs}
        writers = [process for process in theirs if self._written[process.pid] > before.get(process.pid, 0) + _MB // 4]
        disk = os.statvfs(os.path.expanduser("~"))
        free, was_free = disk.f_bavail * disk.f_frsize, self._free
        self._free = free
        if self._disk_bound is not None:
            self._disk_bound += max(was_free - free, 0)
        if not writers and was_free - free < 64 * _MB:  # `fallocate` takes room without writing.
            return
        if self._disk_bound is None or self._disk_bound > self._disk_mb * _MB:
            self._disk_bound = _disk_use()
        if not writers:
            if self._disk_bound > self._disk_mb * _MB:
                _report(f"{_REACHED} {self._disk_mb:,} MB of disk (disk_mb). Delete some files")
            return
        if self._disk_bound > self._disk_mb * _MB:
            problem = f"{_REACHED} {self._disk_mb:,} MB of disk (disk_mb)"
        elif free < min(_DISK_RESERVE, was_free):
            problem = "the disk that holds the sandbox is nearly full"
        else:
            return
        names = ", ".join(sorted({each.name for each in writers}))
        _report(f"{problem}, so what was writing ({names}) was killed. Delete some files")
        _kill(writers)

    def _is_idle(self, table: dict[int, Process], theirs: list[Process]) -> bool:
        def is_the_terminals_shell(process: Process) -> bool:
            parent = table.get(process.parent)
            return bool(parent and (parent.name, process.name, process.state) == ("tmux: server", "bash", "S"))

        if not all(map(is_the_terminals_shell, theirs)):
            self._busy_at = time.time()
            return False
        used_at = os.stat(USED).st_mtime if os.path.exists(USED) else self._busy_at
        return time.time() > max(used_at, self._busy_at) + self._idle_seconds


def _owner(process: Process, table: dict[int, Process]) -> int:
    """The supervisor or the tmux that it runs under."""
    for _ in table:
        if process.is_ours or process.parent not in table:
            break
        process = table[process.parent]
    return process.pid


if __name__ == "__main__":  # In a container.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The kernel shields process 1 only from unhandled signals.
    Warden(**json.loads(sys.argv[1])).watch()
