"""Tells the changes that a task has made from those that others made meanwhile, by the times of its steps."""

from __future__ import annotations

import stat

from . import ownership
from .state import State
from .undo_record import Record
from .undo_scan import Entry


class Authorship:
    def __init__(self, state: State, thread: str, record: Record, listing: dict[str, Entry]) -> None:
        self._record = record
        self._listing = listing
        self._inodes = {entry.inode for entry in listing.values()}
        self._steps = [
            (began, ended) for began, ended, _ in ownership.read_steps(state, thread) if ended >= record.began
        ]

    def is_the_tasks(self, path: str, now: Entry) -> bool:
        if path in self._listing or now.inode in self._inodes:
            # A file's time is from before the task if it has only come along with a folder that was moved.
            return now.changed_at < self._record.began or self._is_in_a_step(now.changed_at)
        born = None if stat.S_ISLNK(now.mode) else ownership.creation_time(path)
        if born and born < self._record.began:  # It was moved here from a place of which there is no copy.
            return False
        moment = now.changed_at or born
        return not moment or self._is_in_a_step(moment)

    def _is_in_a_step(self, moment: float) -> bool:
        typing_since = self._record.typing_since
        is_typed = typing_since is not None and moment >= typing_since
        return is_typed or any(began <= moment <= ended for began, ended in self._steps)
