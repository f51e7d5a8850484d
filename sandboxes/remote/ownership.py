"""Tells the files that a thread has made from files that were there before, or that others made meanwhile."""

from __future__ import annotations

import ctypes
import os
import stat
import struct
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from . import targets
from .messages import FilesAtRiskReply, FilesAtRiskRequest
from .repositories import can_restore
from .state import State

_CLOCK_REALTIME_COARSE = 5
_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX_BYTES = 256
_STATX_BTIME_OFFSET = 80
_statx = getattr(ctypes.CDLL(None), "statx", lambda *_: -1)

_MAX_CREATION_DELAY_SECONDS = 10  # This may pass between the gate's look at a typed line and the file that it makes.
_MAX_CHECKED_FILES = 20_000  # Any further file counts as at risk.
_MAX_STEPS_BYTES = 2**23  # This holds 200,000 steps. What a later step makes counts as at risk.

# These say what a file was when the thread turned to it. They are stored on the host.
_MISSING = "missing"
_IN_GIT = "in git"
_SOMEONE_ELSES = "theirs"


def now() -> float:
    """Returns the time on the clock that the kernel stamps files with."""
    return time.clock_gettime(_CLOCK_REALTIME_COARSE)


def note_step(state: State, thread: str, began: float, as_root: bool = False) -> None:
    """Records that files which were created from `began` until now count as the thread's."""
    user = 0 if as_root else os.getuid()
    with suppress(OSError), state.place(f"{thread}.steps").open("a") as steps:
        steps.write(f"{began} {time.time()} {user}\n")


@contextmanager
def editing(state: State, thread: str, path: str) -> Iterator[None]:
    """Records whose a file is before an edit. An edit saves a new file, which must not make the file the thread's."""
    ledger = _Ledger(state, thread)
    began = now()
    ledger.check_at_risk(path, may_create=True)
    ledger.save()
    yield
    note_step(state, thread, began)


def files_at_risk(state: State, request: FilesAtRiskRequest) -> FilesAtRiskReply:
    ledger = _Ledger(state, request.thread)
    first_at_risk: list[str | None] = []
    for target in request.targets:
        paths = targets.affected_files(target)
        if target.moves_to:
            ledger.note_moves(list(paths), os.path.expanduser(targets.fill_in_dates(target.moves_to)))
            first_at_risk.append(None)
        else:
            at_risk = (path for path in paths if ledger.check_at_risk(path, may_create=target.follows_links))
            first_at_risk.append(next(at_risk, None))
    ledger.save()
    return FilesAtRiskReply(first_at_risk)


class _Ledger:
    """Holds what each file was when the thread first turned to it, and the times of the thread's steps."""

    def __init__(self, state: State, thread: str) -> None:
        self._state = state
        self._name = f"{thread}.files"
        self._uploads_prefix = os.path.realpath(Path.home() / "uploads") + f"/{os.path.basename(thread)}-"
        self._records: dict[str, tuple[str, float]] = state.read(self._name) or {}
        self._steps = read_steps(state, thread)
        self._checked_count = 0
        self._move_sources: dict[str, str] = {}  # Maps where this command moves a file to where the file is now.

    def note_moves(self, sources: list[str], to: str) -> None:
        """A file that is compressed, or moved to another disk, is created anew. It still belongs to whom it did."""
        for source in sources:
            destination = os.path.join(to, os.path.basename(source)) if os.path.isdir(to) else to
            destination = os.path.realpath(destination)
            self._move_sources[destination] = source
            if self.check_at_risk(source, may_create=False):
                self._record(destination, _SOMEONE_ELSES)

    def check_at_risk(self, path: str, may_create: bool) -> bool:
        """Returns whether the file holds something that the thread did not make and git can't restore.

        This also records what it finds, for later checks.
        """
        self._checked_count += 1
        for destination, source in self._move_sources.items():
            if f"{path}/".startswith(f"{destination}/") and not os.path.lexists(path):
                path = source + path[len(destination) :]
                may_create = False
        try:
            return self._check_existing(path, os.lstat(path)) or self._checked_count > _MAX_CHECKED_FILES
        except (FileNotFoundError, NotADirectoryError):
            if may_create:
                self._record(path, _MISSING)
            return False
        except OSError:  # This account may be able to replace a file that it can't read.
            return os.path.lexists(path)

    def save(self) -> None:
        with suppress(OSError):
            self._state.write(self._name, self._records)

    def _record(self, path: str, status: str) -> None:
        self._records[path] = (status, now())

    def _check_existing(self, path: str, info: os.stat_result) -> bool:
        if not stat.S_ISREG(info.st_mode) or not info.st_size:
            return False
        if path.startswith((self._uploads_prefix, "/proc/", "/sys/")):
            return False
        status, recorded_at = self._records.get(path) or (None, 0)
        if status == _IN_GIT and self._is_during_a_step(info.st_mtime):  # Only the thread has changed it since.
            return False
        missing_at = recorded_at if status == _MISSING else None
        if status not in (_SOMEONE_ELSES, _IN_GIT) and self._was_made_by_thread(path, info, missing_at):
            return False
        is_in_git = can_restore(path)
        self._record(path, _IN_GIT if is_in_git else _SOMEONE_ELSES)
        return not is_in_git

    def _was_made_by_thread(self, path: str, info: os.stat_result, missing_at: float | None) -> bool:
        created_at = creation_time(path)
        if created_at is None and missing_at:
            created_at = info.st_mtime
        if created_at is None:
            return False
        if self._is_during_a_step(created_at, owner=info.st_uid):
            return True
        return missing_at is not None and 0 <= created_at - missing_at <= _MAX_CREATION_DELAY_SECONDS

    def _is_during_a_step(self, moment: float, owner: int | None = None) -> bool:
        """With an `owner`, a step counts only if it could have made a file for that user."""
        return any(
            began <= moment <= ended and owner in (None, user, os.getuid()) for began, ended, user in self._steps
        )


def read_steps(state: State, thread: str) -> list[list[float]]:
    """Returns the start, the end and the user of each of the thread's steps."""
    file = state.find(f"{thread}.steps")
    if not file:
        return []
    steps = []
    with suppress(OSError), file.open("rb") as stream:
        for line in stream.read(_MAX_STEPS_BYTES).splitlines():
            with suppress(ValueError):  # A full disk may have cut a line short.
                began, ended, user = map(float, line.split())
                steps.append([began, ended, user])
    return steps


def creation_time(path: str) -> float | None:
    """Returns None on a file system that keeps no such time."""
    buffer = ctypes.create_string_buffer(_STATX_BYTES)
    if _statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, buffer) != 0:
        return None
    [filled_fields] = struct.unpack_from("I", buffer)
    if not filled_fields & _STATX_BTIME:
        return None
    seconds, nanoseconds = struct.unpack_from("qI", buffer, _STATX_BTIME_OFFSET)
    return float(seconds + nanoseconds / 1e9)
