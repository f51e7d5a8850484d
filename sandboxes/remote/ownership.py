"""Tells the files that a thread has made from those that were there before it, or that others made meanwhile."""

from __future__ import annotations

import ctypes
import glob
import os
import re
import stat
import struct
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator

from .repositories import can_restore, tracked_under
from .state import State

_FILE_CLOCK = 5  # CLOCK_REALTIME_COARSE, which stamps files.
_statx = getattr(ctypes.CDLL(None), "statx", lambda *_: -1)
_AT_FDCWD, _STATX_BTIME, _BTIME_OFFSET = -100, 0x800, 80
_SOON_SECONDS = 10  # From the gate's look at a typed line to the file that the line makes.
_MOST_FILES = 20_000


def now() -> float:
    return time.clock_gettime(_FILE_CLOCK)


def note_step(state: State, thread: str, began: float, as_root: bool = False) -> None:
    """Files that were born from then until now are taken for the thread's."""
    with suppress(OSError), state.place(f"{thread}.steps").open("a") as steps:
        steps.write(f"{began} {time.time()} {0 if as_root else os.getuid()}\n")


@contextmanager
def changing(state: State, thread: str, path: str) -> Iterator[None]:
    """An edited file is saved as a new one, which must not make it the thread's."""
    ledger, began = Ledger(state, thread), now()
    ledger.is_at_stake(path, may_make=True)
    ledger.save()
    yield
    note_step(state, thread, began)


def files_at_risk(state: State, thread: str, targets: list[dict[str, Any]]) -> dict[str, Any]:
    ledger = Ledger(state, thread)
    found: list[str | None] = []
    for target in targets:
        files = _files_hit(target)
        if target["moves_to"]:
            ledger.note_moves(list(files), os.path.expanduser(_dated(target["moves_to"])))
            found.append(None)
            continue
        found.append(next((path for path in files if ledger.is_at_stake(path, target["follows_links"])), None))
    ledger.save()
    return {"files": found}


class Ledger:
    """What was found of each file when the thread first turned to it, and the times of the thread's steps."""

    def __init__(self, state: State, thread: str) -> None:
        self._state, self._name = state, f"{thread}.files"
        self._uploads = os.path.realpath(Path.home() / "uploads") + f"/{os.path.basename(thread)}-"
        self._found: dict[str, list[Any]] = state.read(self._name) or {}
        steps = state.find(f"{thread}.steps")
        self._steps = [tuple(map(float, line.split())) for line in (steps.read_text().splitlines() if steps else ())]
        self._looked_at = 0
        self._arriving: dict[str, str] = {}  # What the same command moves there before.

    def note_moves(self, sources: list[str], to: str) -> None:
        """A file that is compressed, or moved to another disk, is born anew, and is still whose it was."""
        for source in sources:
            landing = os.path.join(to, os.path.basename(source)) if os.path.isdir(to) else to
            self._arriving[os.path.realpath(landing)] = source
            if self.is_at_stake(source, may_make=False):
                self._found[os.path.realpath(landing)] = ["theirs", now()]

    def is_at_stake(self, path: str, may_make: bool) -> bool:
        self._looked_at += 1
        for landing, source in self._arriving.items():
            if f"{path}/".startswith(f"{landing}/") and not os.path.lexists(path):
                path, may_make = source + path[len(landing) :], False
        try:
            return self._is_at_stake(path, os.lstat(path)) or self._looked_at > _MOST_FILES
        except (FileNotFoundError, NotADirectoryError):
            if may_make:
                self._found[path] = ["missing", now()]
            return False
        except OSError:  # What this account can't read, it may still be able to replace.
            return os.path.lexists(path)

    def save(self) -> None:
        with suppress(OSError):
            self._state.write(self._name, self._found)

    def _is_at_stake(self, path: str, found: os.stat_result) -> bool:
        if not stat.S_ISREG(found.st_mode) or not found.st_size or path.startswith((self._uploads, "/proc/", "/sys/")):
            return False
        was, then = self._found.get(path) or (None, 0)
        if was == "in git" and self._is_in_a_step(found.st_mtime):  # Only the thread has changed it since.
            return False
        if was not in ("theirs", "in git") and self._has_made(path, found, then if was == "missing" else None):
            return False
        is_in_git = can_restore(path)
        self._found[path] = ["in git" if is_in_git else "theirs", now()]
        return not is_in_git

    def _has_made(self, path: str, found: os.stat_result, missing_at: float | None) -> bool:
        born = _birth(path)
        if born is None and missing_at:  # Some file systems keep no such time.
            born = found.st_mtime
        if born is None:
            return False
        return self._is_in_a_step(born, found.st_uid) or bool(missing_at and 0 <= born - missing_at <= _SOON_SECONDS)

    def _is_in_a_step(self, moment: float, owner: int | None = None) -> bool:
        steps = (step for step in self._steps if len(step) == 3)  # A full disk may have cut a line.
        return any(began <= moment <= ended and owner in (None, user, os.getuid()) for began, ended, user in steps)


def _files_hit(target: dict[str, Any]) -> Iterator[str]:
    def real(path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.realpath(path) if target["follows_links"] else os.path.join(os.path.realpath(folder), name)

    for path in _expanded(target["pattern"]):
        if target["only_tracked"]:
            yield from tracked_under(path)
            continue
        if not (target["sources"] and os.path.isdir(path)):
            yield real(path)
            continue
        for source in (source for pattern in target["sources"] for source in _expanded(pattern)):
            yield from map(real, _copies(source, path))


def _copies(source: str, folder: str) -> Iterator[str]:
    """Where a file, or the files of a folder, would land in that folder. `x/.` stands for all that is in x."""
    landing = os.path.normpath(os.path.join(folder, os.path.basename(source)))
    yield landing
    for inner, _, names in os.walk(source) if os.path.isdir(landing) else ():
        yield from (os.path.normpath(os.path.join(landing, os.path.relpath(inner, source), name)) for name in names)


def _expanded(pattern: str) -> list[str]:
    """As the shell has it: one that matches nothing stands for itself."""
    pattern = _dated(pattern)
    home, rest = (glob.escape(os.path.expanduser("~")), pattern[1:]) if pattern[:2] in ("~", "~/") else ("", pattern)
    return glob.glob(home + rest) or [os.path.expanduser(pattern)]


def _dated(pattern: str) -> str:
    """The gate leaves a format of `date` between two bytes of 1."""
    return re.sub("\1(.*?)\1", lambda found: time.strftime(found[1]), pattern)


def _birth(path: str) -> float | None:
    found = ctypes.create_string_buffer(256)
    if (
        _statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, found)
        or not struct.unpack_from("I", found)[0] & _STATX_BTIME
    ):
        return None
    seconds, nanoseconds = struct.unpack_from("qI", found, _BTIME_OFFSET)
    return float(seconds + nanoseconds / 1e9)
