"""Notes which places `!undo` covers for a task, and whether anyone else wrote while that task did."""

import os
import time
from contextlib import suppress
from typing import NamedTuple, Optional, Sequence

from . import wire
from .state import State

_WRITERS = "writers"  # This folder has a file for each task that has begun to write, and has not ended.
_MAX_WRITER_SECONDS = 48 * 3600  # A bot that was killed may never say that its task has ended.


class Record(NamedTuple):
    began: float
    roots: Sequence[str] = ()
    uncovered: Sequence[str] = ()
    typing_since: Optional[float] = None  # What is typed into the terminal may go on after its step.
    is_sealed: bool = False
    problem: Optional[str] = None

    def covers(self, path: str) -> bool:
        """The nearest place above the path decides."""
        while path != "/" and path not in self.uncovered:
            if path in self.roots:
                return True
            path = os.path.dirname(path)
        return False


def load(state: State, task: str) -> Optional[Record]:
    stored = state.read(f"{task}/undo")
    return wire.decode(Record, stored) if stored else None


def save(state: State, task: str, record: Record) -> None:
    state.write(f"{task}/undo", wire.encode(record))


def note_writer(state: State, task: str) -> None:
    name = _writer_name(task)
    with state.locked():
        if not state.find(name):
            if note_outside_writer(state):
                state.write(f"{task}/overlapped", True)
            state.write(name, task)


def note_outside_writer(state: State) -> bool:
    """Marks each task that is writing as overlapped. Returns whether there is any."""
    for file in state.paths(f"{_WRITERS}/*"):
        with suppress(OSError):
            if time.time() - file.stat().st_mtime > _MAX_WRITER_SECONDS:
                file.unlink()
    tasks = state.read_all(f"{_WRITERS}/*")
    for task in tasks:
        if not is_overlapped(state, task):
            state.write(f"{task}/overlapped", True)
    return bool(tasks)


def note_end(state: State, task: str) -> None:
    state.delete(_writer_name(task))


def is_overlapped(state: State, task: str) -> bool:
    return state.find(f"{task}/overlapped") is not None


def _writer_name(task: str) -> str:
    return f"{_WRITERS}/{os.path.basename(task)}"
