"""Stores what a channel keeps on the host: receipts, results, long output, and each thread's variables."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Iterator

_TASK_RETENTION_SECONDS = 7 * 24 * 3600
_MIN_FREE_BYTES = 4 * 2**20
_MIN_FREE_INODES = 16


class State:
    """Keeps small files by name. They go to memory while the disk is full, because people need help just then."""

    def __init__(self, channel: str, channel_env: dict[str, str]) -> None:
        self.channel_env = channel_env  # These are the variables of the channel's `env`. They are never saved.
        self._disk = Path.home() / ".local/state/shellhand" / channel
        self._memory = Path(f"/dev/shm/shellhand-{os.getuid()}") / channel
        self._roots = (self._disk, self._memory)
        self._make_memory_folder()
        with suppress(OSError):
            self._disk.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._disk.mkdir(exist_ok=True)
        self.replies_lock = self.scratch_file()

    def find(self, name: str) -> Path | None:
        """Returns the file of this name. If both the disk and memory have it, the newer file counts."""
        modified_at = {}
        for root in self._roots:
            path = f"{root}/{name}"  # Each request looks up many names, and joining a `Path` is slow.
            with suppress(FileNotFoundError, NotADirectoryError):
                modified_at[path] = os.stat(path).st_mtime
        if not modified_at:
            return None
        return Path(max(modified_at, key=lambda path: modified_at[path]))

    def place(self, name: str) -> Path:
        """Returns the path for a new file of this name, and makes its folder."""
        with suppress(OSError):
            path = self._disk / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if self._disk_has_room():
                return path
        self._make_memory_folder()
        path = self._memory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def read(self, name: str) -> Any:
        """Returns the file's JSON data, or None if there is no such file."""
        path = self.find(name)
        return json.loads(path.read_bytes()) if path else None

    def names(self, pattern: str) -> list[str]:
        return sorted({str(path.relative_to(root)) for root in self._roots for path in root.glob(pattern)})

    def read_all(self, pattern: str) -> list[Any]:
        return [json.loads(path.read_bytes()) for path in self._glob(pattern)]

    def write(self, name: str, value: Any) -> None:
        path = self.place(name)
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        draft.write_text(json.dumps(value))
        draft.replace(path)

    def take_receipt(self, action: str) -> bool:
        """Returns True only to the first caller, so an action that is asked for twice happens once."""
        if self.find(action):
            return False
        self.place(action).mkdir()
        return True

    def forget(self, name: str) -> None:
        """Deletes the folder of this name."""
        for root in self._roots:
            shutil.rmtree(root / name, ignore_errors=True)

    def is_stopped(self, task: str) -> bool:
        return self.find(f"{task}/stopped") is not None

    def in_memory(self, name: str) -> Path:
        return self._memory / name

    def scratch_file(self) -> IO[bytes]:
        """Returns a file with no name. This avoids `tempfile`, whose import would slow every connection's start."""
        with suppress(AttributeError, OSError):  # Unlike /dev/shm, a memfd can't be full.
            return open(os.memfd_create("shellhand"), "w+b", buffering=0)
        path = self._memory / f".scratch.{os.getpid()}"
        file = path.open("w+b", buffering=0)
        path.unlink()
        return file

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps starting and stopping apart, so that nothing starts unseen while a stop is under way."""
        self._make_memory_folder()  # A clean-up of /dev/shm may have removed it.
        with open(self._memory / "lock", "w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)  # Unlike flock, this lock is not inherited by a supervisor.
            yield

    def prune(self) -> None:
        """Deletes the records of old tasks."""
        for task in self._glob("tasks/*"):
            with suppress(OSError):
                if time.time() - task.stat().st_mtime > _TASK_RETENTION_SECONDS:
                    shutil.rmtree(task)

    def _glob(self, pattern: str) -> list[Path]:
        return [path for root in self._roots for path in root.glob(pattern)]

    def _disk_has_room(self) -> bool:
        disk = os.statvfs(self._disk)
        has_bytes = disk.f_bavail * disk.f_frsize > _MIN_FREE_BYTES
        has_inodes = disk.f_favail > _MIN_FREE_INODES or not disk.f_files  # Some file systems count no inodes.
        return has_bytes and has_inodes

    def _make_memory_folder(self) -> None:
        self._memory.parent.mkdir(mode=0o700, exist_ok=True)
        info = self._memory.parent.lstat()
        if info.st_uid != os.getuid() or info.st_mode & 0o077:
            raise PermissionError(f"{self._memory.parent} is open to other users. Remove it.")
        self._memory.mkdir(exist_ok=True)
