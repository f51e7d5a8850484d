"""Runs in process 1 of each sandbox that shellhand makes. It enforces the limits, and stops the sandbox when idle.

The watchdog guards against accidents, and reports what it did. Hard limits, where a provider has them, are the
kernel's. A container gets this source in an environment variable, so it must stay one file.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import time
from collections import Counter
from contextlib import suppress

# sandboxes/remote uses these three files too.
_INCIDENTS_FILE = "/dev/shm/shellhand-incidents"
_LAST_USED_FILE = "/dev/shm/shellhand-used"
_IDLE_STOP_FILE = os.path.expanduser("~/.local/state/shellhand/rested")

_TICK_SECONDS = 0.25
_MB = 2**20
_DISK_RESERVE = 256 * _MB  # This much is left for the bot and the other channels.
_MAX_KILL_ROUNDS = 100
_SYSTEM_PROCESS_NAMES = ("shellhand", "sshd", "sshd-session", "tmux: server")
_VIRTUAL_FOLDERS = ("/proc", "/sys", "/dev", "/run")
_OOM_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")
_REACHED = "the sandbox reached its limit of"


class Process:
    def __init__(self, pid: int, status: str) -> None:
        """Parses the text of /proc/PID/status."""
        self.pid = pid
        self.parent = _number_after("\nPPid:", status)
        self.name = status.partition("\n")[0].partition("\t")[2]
        self.state = status.partition("\nState:\t")[2][:1]
        self.threads = _number_after("\nThreads:", status)
        self.memory = (_number_after("\nRssAnon:", status) + _number_after("\nRssShmem:", status)) * 1024
        is_proxy_relay = self.name == "init" and self.parent == 1
        self.is_system = pid == 1 or is_proxy_relay or self.name in _SYSTEM_PROCESS_NAMES

    def proportional_memory(self) -> int:
        """Returns its memory, with each shared page split among the processes that share it."""
        return _number_after("\nPss:", _read(f"/proc/{self.pid}/smaps_rollup")) * 1024 or self.memory

    def bytes_written(self) -> int:
        return _number_after("\nwrite_bytes:", _read(f"/proc/{self.pid}/io"))


class ProcessTable:
    """The sandbox's processes at one moment. The user's are the live ones that shellhand itself does not need."""

    def __init__(self) -> None:
        self.by_pid: dict[int, Process] = {}
        for name in filter(str.isdigit, os.listdir("/proc")):
            if status := _read(f"/proc/{name}/status"):
                self.by_pid[int(name)] = Process(int(name), status)
        self.all = list(self.by_pid.values())
        self.user_processes = [process for process in self.all if not process.is_system and process.state != "Z"]

    def job_of(self, process: Process) -> int:
        """Returns the id of the supervisor or the tmux server that the process runs under."""
        for _ in self.all:  # The table is not read atomically, so its parents could form a loop.
            if process.is_system or process.parent not in self.by_pid:
                break
            process = self.by_pid[process.parent]
        return process.pid

    def is_waiting_shell(self, process: Process) -> bool:
        """Returns whether the process is the terminal's own shell, asleep."""
        parent = self.by_pid.get(process.parent)
        is_in_tmux = parent is not None and parent.name == "tmux: server"
        return is_in_tmux and process.name == "bash" and process.state == "S"


class ProcessLimit:
    def __init__(self, max_processes: int) -> None:
        self._max_processes = max_processes

    def enforce(self, table: ProcessTable) -> None:
        if sum(process.threads for process in table.all) < self._max_processes * 0.9:
            return
        job_sizes: Counter[int] = Counter()
        for process in table.all:
            job_sizes[table.job_of(process)] += 0 if process.is_system else process.threads
        [(largest_job, size)] = job_sizes.most_common(1)
        if size < self._max_processes // 4:  # There are many small jobs, and none is to blame.
            return
        _report(f"{_REACHED} {self._max_processes} processes (max_processes), so its largest job was killed")
        self._kill_job(largest_job, table)

    def _kill_job(self, job: int, table: ProcessTable) -> None:
        """Freezes the whole job before killing it. Each round freezes more processes than can be forked meanwhile."""
        for _ in range(_MAX_KILL_ROUNDS):
            members = [process for process in table.user_processes if table.job_of(process) == job]
            if not members:
                return
            _send(signal.SIGSTOP, members)
            if all(process.state == "T" for process in members):
                _kill(members)
            table = ProcessTable()


class MemoryLimit:
    def __init__(self, memory_mb: int) -> None:
        self._max_bytes = memory_mb * _MB
        self._reached = f"{_REACHED} {memory_mb:,} MB of memory (memory_mb)"
        self._oom_kills = 0

    def enforce(self, table: ProcessTable) -> None:
        self._report_kernel_kills()
        if not table.user_processes or sum(process.memory for process in table.all) <= self._max_bytes:
            return
        # Forked workers share pages. This count is fair to them, but too slow to take at every tick.
        if sum(process.proportional_memory() for process in table.all) > self._max_bytes:
            largest = max(table.user_processes, key=lambda process: process.memory)
            _report(f"{self._reached}, so {largest.name} was killed")
            _kill([largest])

    def _report_kernel_kills(self) -> None:
        oom_kills = max(_number_after("oom_kill ", _read(path)) for path in _OOM_COUNTERS)
        if oom_kills > self._oom_kills:
            self._oom_kills = oom_kills
            _report(f"{self._reached}, so a process was killed")


class DiskLimit:
    def __init__(self, disk_mb: int) -> None:
        self._max_bytes = disk_mb * _MB
        self._reached = f"{_REACHED} {disk_mb:,} MB of disk (disk_mb)"
        self._written_by_pid: dict[int, int] = {}
        self._free = 0
        # Counting files is slow. This upper bound is the last count, plus all that the disk has lost since.
        self._used_at_most: int | None = None

    def enforce(self, table: ProcessTable) -> None:
        writers = self._find_writers(table)
        newly_used = self._measure_free_space()
        if not writers and newly_used < 64 * _MB:  # `fallocate` takes space without writing.
            return
        if self._is_over_limit():
            if writers:
                self._kill_writers(writers, self._reached)
            else:
                _report(f"{self._reached}. Delete some files")
        elif writers and newly_used and self._free < _DISK_RESERVE:
            self._kill_writers(writers, "the disk that holds the sandbox is nearly full")

    def _find_writers(self, table: ProcessTable) -> list[Process]:
        """Returns the processes that wrote more than a trickle since the last tick."""
        before = self._written_by_pid
        now = {process.pid: process.bytes_written() for process in table.user_processes}
        self._written_by_pid = now
        return [process for process in table.user_processes if now[process.pid] - before.get(process.pid, 0) > _MB // 4]

    def _measure_free_space(self) -> int:
        """Returns how many free bytes the disk has lost since the last tick."""
        disk = os.statvfs(os.path.expanduser("~"))
        free = disk.f_bavail * disk.f_frsize
        newly_used = max(self._free - free, 0)
        self._free = free
        if self._used_at_most is not None:
            self._used_at_most += newly_used
        return newly_used

    def _is_over_limit(self) -> bool:
        if self._used_at_most is None or self._used_at_most > self._max_bytes:
            self._used_at_most = _count_disk_use()
        return self._used_at_most > self._max_bytes

    def _kill_writers(self, writers: list[Process], problem: str) -> None:
        names = ", ".join(sorted({process.name for process in writers}))
        _report(f"{problem}, so what was writing ({names}) was killed. Delete some files")
        _kill(writers)


class Watchdog:
    def __init__(self, memory_mb: int, max_processes: int, disk_mb: int, idle_seconds: int) -> None:
        self._limits = (ProcessLimit(max_processes), MemoryLimit(memory_mb), DiskLimit(disk_mb))
        self._idle_seconds = idle_seconds
        self._busy_at = time.time()

    def watch(self) -> None:
        """Enforces the limits, and returns once the sandbox has been idle for long enough to stop."""
        while True:
            time.sleep(_TICK_SECONDS)
            with suppress(OSError, ValueError, MemoryError):
                table = ProcessTable()
                for limit in self._limits:
                    limit.enforce(table)
                if self._is_idle(table):
                    break
        with suppress(OSError):
            open(_IDLE_STOP_FILE, "w").close()

    def _is_idle(self, table: ProcessTable) -> bool:
        if not all(map(table.is_waiting_shell, table.user_processes)):
            self._busy_at = time.time()
            return False
        used_at = os.stat(_LAST_USED_FILE).st_mtime if os.path.exists(_LAST_USED_FILE) else self._busy_at
        return time.time() > max(used_at, self._busy_at) + self._idle_seconds


def _read(path: str) -> str:
    """Returns the file's text, or nothing if it is gone or unreadable."""
    try:
        with open(path, "rb", buffering=0) as file:  # A text file takes twice as long to open.
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def _number_after(label: str, text: str) -> int:
    words = text.partition(label)[2].split()
    return int(words[0]) if words else 0


def _send(signal_number: int, processes: list[Process]) -> None:
    for process in processes:
        with suppress(OSError):
            os.kill(process.pid, signal_number)


def _kill(processes: list[Process]) -> None:
    _send(signal.SIGSTOP, processes)
    _send(signal.SIGKILL, processes)


def _report(incident: str) -> None:
    with suppress(OSError), open(_INCIDENTS_FILE, "a") as file:
        file.write(f"{incident}\n")


def _count_disk_use() -> int:
    used = 0
    folders = ["/"]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    used += _disk_use_of(entry)
                    if entry.is_dir(follow_symlinks=False) and entry.path not in _VIRTUAL_FOLDERS:
                        folders.append(entry.path)
    return used


def _disk_use_of(entry: os.DirEntry[str]) -> int:
    """Returns the bytes that the entry takes. A file's hard links each count for a share of it."""
    status = entry.stat(follow_symlinks=False)
    links = 1 if entry.is_dir(follow_symlinks=False) else max(status.st_nlink, 1)
    return status.st_blocks * 512 // links


if __name__ == "__main__":  # In a container, the watchdog is process 1 itself.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps orphans.
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The kernel shields process 1 only from unhandled signals.
    Watchdog(**json.loads(sys.argv[1])).watch()
