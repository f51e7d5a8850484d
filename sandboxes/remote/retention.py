"""Bounds what shellhand keeps on a host: receipts and threads by their age, and saved files by their size too."""

from __future__ import annotations

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from . import threads
from .state import State

SAVED_FOLDER = "outputs"  # Holds long outputs, and the copies of files that are shared.
COPY_PREFIX = "shared-"

_HOUR = 3600
_TASK_SECONDS = 7 * 24 * _HOUR
_THREAD_SECONDS = 90 * 24 * _HOUR
_MAX_SAVED_FILES = 1000
_LARGE_COPY_BYTES = 10**7
_MAX_LARGE_COPIES_BYTES = 10**9
_LAST_PRUNE = "pruned"


def make_room(state: State, size: int) -> None:
    """Deletes the oldest saved files, until this many more bytes fit in the channel's allowance."""
    _trim(_settled_files(state), state.max_saved_bytes - size)


def make_room_for_copy(state: State, size: int) -> None:
    if size < _LARGE_COPY_BYTES:
        make_room(state, size)
    else:
        _trim(_large_new_copies(state), _MAX_LARGE_COPIES_BYTES - size)


def _large_new_copies(state: State) -> list[Path]:
    """These have an allowance of their own for an hour, or the next long output would delete one during its upload."""
    found = []
    for file in state.paths(f"{SAVED_FOLDER}/{COPY_PREFIX}*"):
        with suppress(OSError):
            if file.stat().st_size >= _LARGE_COPY_BYTES and _age(file) < _HOUR:
                found.append(file)
    return found


def _settled_files(state: State) -> list[Path]:
    spared = _large_new_copies(state)
    return [file for file in state.paths(f"{SAVED_FOLDER}/*") if file not in spared]


def is_due(state: State) -> bool:
    """Pruning is due once an hour, since the connection to a team's own host may last for months."""
    last_prune = state.find(_LAST_PRUNE)
    return not last_prune or _age(last_prune) >= _HOUR


def prune(state: State) -> None:
    """Deletes what is old."""
    state.write(_LAST_PRUNE, None)
    for task in state.paths("tasks/*"):
        if _age(task) > _TASK_SECONDS:
            shutil.rmtree(task, ignore_errors=True)
    saved_files = _settled_files(state) + state.paths("tasks/*/*/output")  # Older releases saved them there.
    _trim(saved_files, state.max_saved_bytes)
    _prune_threads(state)


def _trim(files: list[Path], allowance: int) -> None:
    room = allowance
    sizes_and_ages = {}
    for file in files:
        with suppress(OSError):
            grace = _HOUR if file.name.startswith(COPY_PREFIX) else 0  # The bot may not have fetched a copy yet.
            sizes_and_ages[file] = (file.stat().st_size, _age(file) - grace)
    newest_first = sorted(sizes_and_ages, key=lambda file: sizes_and_ages[file][1])
    for count, file in enumerate(newest_first, 1):
        size, age = sizes_and_ages[file]
        if size > allowance:  # It can't stay anyway, so the older ones need not go for its sake.
            _delete(file)
            continue
        room -= size
        if room < 0 or count > _MAX_SAVED_FILES or age > _TASK_SECONDS:
            _delete(file)


def _prune_threads(state: State) -> None:
    files_by_thread: dict[str, list[Path]] = {}
    for file in state.paths("threads/*"):
        name, _, _suffix = file.name.partition(".")
        files_by_thread.setdefault(f"threads/{name}", []).append(file)
    for thread, files in files_by_thread.items():
        if all(_age(file) > _THREAD_SECONDS for file in files):
            folder = threads.folder_away_from_home(state, thread)
            for file in files:
                _delete(file)
            if folder:
                threads.note_lost_folder(state, thread, folder)


def _age(path: Path) -> float:
    try:
        return time.time() - path.stat().st_mtime
    except OSError:  # Another connection has just deleted it.
        return 0


def _delete(file: Path) -> None:
    with suppress(OSError):
        os.unlink(file)
