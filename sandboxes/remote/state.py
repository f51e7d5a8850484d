"""Stores what a channel keeps on the host: receipts, results, long output, and each thread's variables."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, Callable, Iterator

OWN_STATE = ".local/state/shellhand"  # It holds threads' variables and, on a shared host, other channels' state.

_MAX_FILE_BYTES = 2**24  # Nothing that is written here comes near this.
_MIN_FREE_BYTES = 4 * 2**20
_MIN_FREE_INODES = 16


def path_of(scratch_file: IO[bytes]) -> str:
    """Returns the path by which another process can open the file, for as long as this process lives."""
    return f"/proc/{os.getpid()}/fd/{scratch_file.fileno()}"


class State:
    """Keeps small files by name. They go to memory while the disk is full or read-only: people need help just then."""

    def __init__(self, channel: str, channel_env: dict[str, str], max_saved_bytes: int) -> None:
        self.channel = channel
        self.max_saved_bytes = max_saved_bytes  # Long outputs and the copies of shared files may take this much.
        self.channel_env = channel_env  # These are the variables of the channel's `env`.
        self.fixed_variables = channel_env  # Every command gets these, which include those. They are never saved.
        self._disk = Path.home() / OWN_STATE / channel
        self._memory = Path(f"/dev/shm/shellhand-{os.getuid()}") / channel
        self._roots = (self._disk, self._memory)
        self._make_memory_folder()
        with suppress(OSError):
            self._disk.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._disk.mkdir(exist_ok=True)
        # A call's handler sets these two for the worker that runs it.
        self.afterwards: Callable[[], None] | None = None  # It is done once the answer has been sent.
        self.is_worker_spent = False  # The worker must take no other call.
        self.login_cache = self.scratch_file()

    def find(self, name: str) -> Path | None:
        """Returns the file of this name. If both the disk and memory have it, the newer file counts."""
        path = self._find(name)
        return Path(path) if path else None

    def place(self, name: str) -> Path:
        """Returns the path for a new file of this name, and makes its folder."""
        with suppress(OSError):
            path = self._disk / name
            folder = os.path.dirname(path)
            if not os.path.isdir(folder):
                os.makedirs(folder, exist_ok=True)
            if self._disk_has_room() and os.access(folder, os.W_OK):
                return path
        return self._place_in_memory(name)

    def read(self, name: str) -> Any:
        """Returns the file's JSON data, or None if it is missing or damaged."""
        path = self._find(name)
        return _read_json(path) if path else None

    def names(self, pattern: str) -> list[str]:
        return sorted({str(path.relative_to(root)) for root in self._roots for path in root.glob(pattern)})

    def paths(self, pattern: str) -> list[Path]:
        return [path for root in self._roots for path in root.glob(pattern)]

    def read_all(self, pattern: str) -> list[Any]:
        return [data for data in map(_read_json, self.paths(pattern)) if data is not None]

    def write(self, name: str, value: Any) -> None:
        try:
            _write_json(self.place(name), value)
        except OSError:  # A quota or a failing disk shows only now.
            _write_json(self._place_in_memory(name), value)

    def take_receipt(self, action: str) -> bool:
        """Returns True only to the first caller, so an action that is asked for twice happens once."""
        if self.find(action):
            return False
        try:
            self.place(action).mkdir()
        except OSError:
            self._place_in_memory(action).mkdir()
        return True

    def delete(self, name: str) -> None:
        for root in self._roots:
            with suppress(FileNotFoundError):
                os.unlink(f"{root}/{name}")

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
        with open(f"{self._memory}/lock", "ab", buffering=0) as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)  # Unlike flock, this lock is not inherited by a supervisor.
            yield

    def _find(self, name: str) -> str | None:
        """Each step looks up many names, so this avoids `Path` and exceptions, which are slow."""
        paths = [path for path in (f"{root}/{name}" for root in self._roots) if os.access(path, os.F_OK)]
        if len(paths) > 1:
            with suppress(OSError):
                return max(paths, key=os.path.getmtime)
        return paths[0] if paths else None

    def _place_in_memory(self, name: str) -> Path:
        self._make_memory_folder()
        path = self._memory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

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


def _read_json(path: Path | str) -> Any:
    with suppress(OSError, ValueError):
        if os.path.getsize(path) <= _MAX_FILE_BYTES:
            with open(path, "rb", buffering=0) as file:
                return json.loads(file.read())
    return None


def _write_json(path: Path, value: Any) -> None:
    folder, name = os.path.split(path)
    draft = f"{folder}/.{name}.{os.getpid()}"
    try:
        with open(draft, "wb", opener=partial(os.open, mode=0o600)) as file:  # A thread's variables may hold secrets.
            file.write(json.dumps(value).encode())
        os.replace(draft, path)
    except OSError:
        Path(draft).unlink(missing_ok=True)
        raise
