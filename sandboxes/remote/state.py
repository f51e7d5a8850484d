"""What a channel keeps on the host: receipts, results, long output, and each thread's variables."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Iterator

KEEP_TASKS_SECONDS = 7 * 24 * 3600
NEARLY_FULL_BYTES = 4 * 2**20


class State:
    """Small files by name. They go to memory while the disk is full, since that is when people ask."""

    def __init__(self, channel: str, passed_in: dict[str, str]) -> None:
        self.passed_in = passed_in  # The channel's `env`. It is never saved.
        self._disk = Path.home() / ".local/state/shellhand" / channel
        self._memory = Path(f"/dev/shm/shellhand-{os.getuid()}") / channel
        self._make_memory()
        with suppress(OSError):
            self._disk.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._disk.mkdir(exist_ok=True)
        self.replies_lock = self.scratch_file()

    def find(self, name: str) -> Path | None:
        found = [root / name for root in (self._disk, self._memory) if (root / name).exists()]
        return max(found, key=lambda path: path.stat().st_mtime, default=None)

    def place(self, name: str) -> Path:
        """Where a new file of this name goes."""
        with suppress(OSError):
            (self._disk / name).parent.mkdir(parents=True, exist_ok=True)
            disk = os.statvfs(self._disk)
            if disk.f_bavail * disk.f_frsize > NEARLY_FULL_BYTES and (disk.f_favail > 16 or not disk.f_files):
                return self._disk / name
        self._make_memory()
        (self._memory / name).parent.mkdir(parents=True, exist_ok=True)
        return self._memory / name

    def read(self, name: str) -> Any:
        path = self.find(name)
        return json.loads(path.read_bytes()) if path else None

    def names(self, pattern: str) -> list[str]:
        return sorted(
            {str(path.relative_to(root)) for root in (self._disk, self._memory) for path in root.glob(pattern)}
        )

    def read_all(self, pattern: str) -> list[Any]:
        paths = [*self._disk.glob(pattern), *self._memory.glob(pattern)]
        return [json.loads(path.read_bytes()) for path in paths]

    def write(self, name: str, value: Any) -> None:
        path = self.place(name)
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        draft.write_text(json.dumps(value))
        draft.replace(path)

    def take_receipt(self, action: str) -> bool:
        """True only for the first caller, so an action that is asked for twice happens once."""
        if self.find(action):
            return False
        self.place(action).mkdir()
        return True

    def forget(self, name: str) -> None:
        for root in (self._disk, self._memory):
            shutil.rmtree(root / name, ignore_errors=True)

    def is_stopped(self, task: str) -> bool:
        return self.find(f"{task}/stopped") is not None

    def in_memory(self, name: str) -> Path:
        return self._memory / name

    def scratch_file(self) -> IO[bytes]:
        with suppress(AttributeError, OSError):  # Unlike /dev/shm, this can't be full.
            return open(os.memfd_create("shellhand"), "w+b", buffering=0)
        return tempfile.TemporaryFile(dir=self._memory, buffering=0)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps starting and stopping apart, so that nothing starts behind a stop's back."""
        self._make_memory()  # A clean-up may have removed it.
        with open(self._memory / "lock", "w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)  # Unlike flock, this lock is not inherited by a supervisor.
            yield

    def _make_memory(self) -> None:
        self._memory.parent.mkdir(mode=0o700, exist_ok=True)
        found = self._memory.parent.lstat()
        if found.st_uid != os.getuid() or found.st_mode & 0o077:
            raise PermissionError(f"{self._memory.parent} is open to other users. Remove it.")
        self._memory.mkdir(exist_ok=True)

    def prune(self) -> None:
        for task in [*self._disk.glob("tasks/*"), *self._memory.glob("tasks/*")]:
            with suppress(OSError):
                if time.time() - task.stat().st_mtime > KEEP_TASKS_SECONDS:
                    shutil.rmtree(task)
