"""Puts back what a task has changed. It deletes nothing: what it takes away is set aside, and kept for a week."""

from __future__ import annotations

import os
import re
import shutil
import stat
from contextlib import suppress
from typing import Sequence

from . import undo_record
from .state import State
from .undo_keeping import find_changes, is_same
from .undo_messages import Paths, TaskRequest, UndoReport, UndoRequest
from .undo_scan import Entry, entry_at
from .undo_store import Change, Store, UndoStoreError, open_store

_MAX_LISTED = 200
_NO_COPIES = "its copies are gone. They last a week, while there is room, and until a reset"


def undo(state: State, request: UndoRequest) -> UndoReport:
    record = undo_record.load(state, request.task)
    if not record:
        return UndoReport(problem=_NO_COPIES)
    try:
        with open_store(state) as store:
            is_doubtful = not record.is_sealed or undo_record.is_overlapped(state, request.task)
            if not record.is_sealed:
                record = find_changes(state, store, TaskRequest(request.thread, request.task), record)
            changes = store.changes(request.task)
            if changes is None:
                return UndoReport(problem=record.problem or _NO_COPIES)
            plan = _Plan(changes, record.uncovered)
            set_aside_in = None
            if request.by_task and plan.steps:
                undo_record.note_outside_writer(state)
                undo_record.note_end(state, request.task)
                set_aside_in = _Restorer(state, store, request.by_task, plan).carry_out()
    except UndoStoreError as error:
        return UndoReport(problem=str(error))
    return plan.report()._replace(
        uncovered=_paths(list(record.uncovered)), is_doubtful=is_doubtful, set_aside_in=set_aside_in
    )


class _Plan:
    def __init__(self, changes: dict[str, Change], uncovered: Sequence[str]) -> None:
        self.steps: dict[str, Change] = {}
        self.moves: dict[str, str] = {}  # There is no copy of these, but the task has only renamed them.
        self.left_alone: list[str] = []
        self.lost: list[str] = []
        self.histories: list[str] = []
        self._new_paths = {_identity(new): path for path, (old, new, _) in changes.items() if new and not old}
        for path, change in sorted(changes.items()):
            self._sort_in(path, change)
        for source in self.moves.values():
            self.steps.pop(source, None)
        self.histories = [path for path in self.histories if path not in self.moves.values()]
        installed = {path for path, (old, _, _) in changes.items() if old and old.is_installed}
        lost_files = [path for path in self.lost if path not in installed]
        if not all(map(os.path.lexists, [*lost_files, *uncovered])):
            self._spare_new_files()

    def _spare_new_files(self) -> None:
        """Something with no copy is gone, so a new file may be all that is left of it, as after gzip."""
        for path, change in list(self.steps.items()):
            if not change.before:
                del self.steps[path]
                self._leave_alone(path, change)

    def _sort_in(self, path: str, change: Change) -> None:
        before, after, is_the_tasks = change
        now = entry_at(path)
        if is_same(path, before, now):
            return
        if after and after.is_repository:
            self.histories.append(path)
        elif not is_the_tasks or (now and now.stamp) != (after and after.stamp):
            self._leave_alone(path, change)
        elif not before or before.content is not None:
            self.steps[path] = change
        elif not after and (source := self._new_paths.get(_identity(before))) and os.path.lexists(source):
            self.moves[path] = source
            self.steps[path] = change
        else:
            self.lost.append(path)

    def _leave_alone(self, path: str, change: Change) -> None:
        if change.before or not (change.after and change.after.is_open_folder):  # A new folder's files say it all.
            self.left_alone.append(path)

    def give_up(self, path: str) -> None:
        del self.steps[path]
        self.lost.append(path)

    def report(self) -> UndoReport:
        """Folders are implied by their files."""
        files = {
            path: step
            for path, step in self.steps.items()
            if any(each and not each.is_open_folder for each in step[:2])
        }
        return UndoReport(
            restored=_paths([path for path, step in files.items() if step.before]),
            removed=_paths([path for path, step in files.items() if not step.before]),
            left_alone=_paths(self.left_alone),
            lost=_paths(self.lost),
            histories=_paths([re.sub(r"/\.git$", "", path) for path in self.histories if os.path.lexists(path)]),
        )


class _Restorer:
    def __init__(self, state: State, store: Store, task: str, plan: _Plan) -> None:
        self._state = state
        self._store = store
        self._task = task
        self._plan = plan
        self._aside = str(state.place(f"{task}/set-aside"))

    def carry_out(self) -> str | None:
        """Returns the folder of what was set aside, if anything was."""
        steps = self._plan.steps
        for path in sorted(steps, reverse=True):
            if self._state.is_stopped(self._task):
                self._plan.give_up(path)
                continue
            try:
                self._clear(path, steps[path])
            except OSError:
                self._plan.give_up(path)
        for path in sorted(steps):  # What was taken away is put back even after a stop.
            try:
                self._put_back(path, steps[path].before)
            except OSError:
                self._plan.give_up(path)
        for path in sorted(steps, reverse=True):
            self._finish_folder(path, steps[path].before)
        return self._aside if os.path.isdir(self._aside) else None

    def _clear(self, path: str, change: Change) -> None:
        before, after, _ = change
        if after and not after.is_open_folder:
            _check_no_link_above(path)
            os.makedirs(self._aside + os.path.dirname(path), exist_ok=True)
            shutil.move(path, self._aside + path)
        elif after and before and not before.is_folder:
            os.rmdir(path)

    def _put_back(self, path: str, before: Entry | None) -> None:
        if not before:
            return
        _check_no_link_above(path)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if before.content is None:
            os.rename(self._plan.moves[path], path)
        elif before.is_folder:
            os.makedirs(path, exist_ok=True)
        elif stat.S_ISLNK(before.mode):
            os.symlink(before.content, path)
        else:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(self._store.content(before.content))
            _set_owner_and_mode(path, before)

    def _finish_folder(self, path: str, before: Entry | None) -> None:
        """This comes last, since a folder may be read-only, or hold what was moved back."""
        with suppress(OSError):  # A new folder stays if others have put files in it.
            if not before:
                os.rmdir(path)
            elif before.is_folder:
                _set_owner_and_mode(path, before)


def _set_owner_and_mode(path: str, entry: Entry) -> None:
    with suppress(OSError):  # Only root may give a file away.
        os.chown(path, *entry.owner)
    os.chmod(path, stat.S_IMODE(entry.mode))


def _check_no_link_above(path: str) -> None:
    folder = os.path.dirname(path)
    if os.path.realpath(folder) != folder:
        raise NotADirectoryError(folder)


def _identity(entry: Entry) -> tuple[int, int, int]:
    return (entry.inode, entry.mode, entry.size)


def _paths(paths: list[str]) -> Paths:
    return Paths(sorted(paths)[:_MAX_LISTED], len(paths))
