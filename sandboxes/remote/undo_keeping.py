"""Copies files before a task first writes near them, and finds what has changed when the task ends."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Iterator

from . import ownership, targets, threads, undo_record
from .state import State
from .undo_authorship import Authorship
from .undo_messages import KeepRequest, Sweep, TaskRequest
from .undo_record import Record
from .undo_scan import MAX_BYTES, MAX_ENTRIES, Entry, Scanner, is_installed, is_off_limits, is_within
from .undo_store import Change, Store, UndoStoreError, open_store, read_content

_FIRST_WILDCARD = re.compile(r"/[^/]*(?:(?<!\[)[*?]|\[(?![*?[]\])).*", re.DOTALL)
_GROWTH = 3  # A task may leave this many times more than was there before it.


def keep(state: State, request: KeepRequest) -> bool:
    """Returns whether `!undo` could put back all that the sweeps remove."""
    undo_record.note_writer(state, request.task)
    if request.is_manual:
        return False
    stored = undo_record.load(state, request.task)
    record = stored or Record(began=ownership.now())
    if request.is_typed and not record.typing_since:
        record = record._replace(typing_since=ownership.now())
    roots = [root for root in _roots(state, request) if _is_new(root, record)]
    try:
        if roots or record.is_sealed:
            state.is_worker_spent = True  # It would keep the memory that this takes.
            with open_store(state) as store:
                extended = _extend(state, store, request.task, record, roots)
            record = extended
    except UndoStoreError as error:
        record = record._replace(uncovered=[*record.uncovered, *roots], problem=str(error))
    if record != stored:
        undo_record.save(state, request.task, record)
    return bool(request.sweeps) and _can_undo(state, request, record)


def seal(state: State, request: TaskRequest) -> None:
    record = undo_record.load(state, request.task)
    if record and not record.is_sealed:
        with suppress(UndoStoreError), open_store(state) as store:
            record = find_changes(state, store, request, record)
        undo_record.save(state, request.task, record)
    undo_record.note_end(state, request.task)


def find_changes(state: State, store: Store, request: TaskRequest, record: Record) -> Record:
    before = store.listing(request.task)
    if before is None:
        return record
    scanner = Scanner(_GROWTH * MAX_ENTRIES, _GROWTH * MAX_BYTES)
    places = {*record.roots, *record.uncovered}
    for root in record.roots:
        if root not in record.uncovered:
            scanner.scan(root, without=places)
    record = record._replace(uncovered=[*record.uncovered, *scanner.uncovered], is_sealed=True)
    authorship = Authorship(state, request.thread, record, before)
    changes = {}
    for path in before.keys() | scanner.entries.keys():
        old, new = before.get(path), scanner.entries.get(path)
        if not is_same(path, old, new) and record.covers(path):
            changes[path] = Change(old, new, not new or authorship.is_the_tasks(path, new))
    store.save_changes(request.task, changes)
    return record


def is_same(path: str, kept: Entry | None, now: Entry | None) -> bool:
    if not kept or not now:
        return not kept and not now
    if kept.stamp == now.stamp:
        return True
    if (kept.mode, kept.size) != (now.mode, now.size) or kept.content is None:
        return False
    if not now.can_be_copied:
        return kept.content == now.content
    content = read_content(path)
    return content is not None and content[0] == kept.content


def _roots(state: State, request: KeepRequest) -> Iterator[str]:
    """What the step names comes first, since there may not be room for everything."""
    for pattern in [*request.patterns, *(sweep.pattern for sweep in request.sweeps)]:
        [path] = targets.expand(_FIRST_WILDCARD.sub("", pattern) or "/")
        folder, name = os.path.split(path)
        yield _first_missing(os.path.normpath(os.path.join(os.path.realpath(folder), name)))
        yield _first_missing(os.path.realpath(path))
    for folder in [*request.folders, threads.folder_of(state, request.thread)]:
        yield _first_missing(_work_tree_of(os.path.realpath(os.path.expanduser(folder))))
    yield os.path.realpath(Path.home())
    if not request.is_team_host:  # There, other people's programs use it too.
        yield "/tmp"


def _first_missing(path: str) -> str:
    """A step may make the folders above a new file too."""
    while not os.path.lexists(os.path.dirname(path)):
        path = os.path.dirname(path)
    return path


def _work_tree_of(folder: str) -> str:
    return next((str(top) for top in (Path(folder), *Path(folder).parents) if os.path.lexists(top / ".git")), folder)


def _is_new(root: str, record: Record) -> bool:
    return not (record.covers(root) or root in record.uncovered or is_off_limits(root) or is_installed(root))


def _extend(state: State, store: Store, task: str, record: Record, roots: list[str]) -> Record:
    listing = store.listing(task)
    if listing is None:
        listing = {}
        record = record._replace(roots=(), uncovered=())
    known = store.latest_listing()
    size = sum(entry.size for entry in listing.values() if entry.can_be_copied)
    scanner = Scanner(MAX_ENTRIES - len(listing), MAX_BYTES - size)
    for root in roots:
        if _is_new(root, record):
            scanner.scan(root, without={*record.roots, *record.uncovered})
            uncovered = list(dict.fromkeys([*record.uncovered, *scanner.uncovered]))
            record = record._replace(roots=[*record.roots, root], uncovered=uncovered)
    for path, entry in scanner.entries.items():
        listing[path] = _with_copy(store, path, entry, known.get(path)) if entry.can_be_copied else entry
    store.forget_changes(task)
    store.save_listing(task, listing)
    store.tidy(state, task, listing)
    return record._replace(is_sealed=False)


def _with_copy(store: Store, path: str, entry: Entry, known: Entry | None) -> Entry:
    if known and known.content and known.stamp == entry.stamp:
        return known
    return entry._replace(content=store.copy(path))


def _can_undo(state: State, request: KeepRequest, record: Record) -> bool:
    if undo_record.is_overlapped(state, request.task):  # There is no copy of what the other has written.
        return False
    state.is_worker_spent = True
    try:
        with open_store(state) as store:
            listing = store.listing(request.task) or {}
    except UndoStoreError:
        return False
    uncopied = [path for path, entry in listing.items() if entry.content is None and not entry.is_installed]
    uncopied += record.uncovered
    if not all(map(os.path.lexists, uncopied)):  # It has been moved, perhaps into the sweep.
        return False
    uncopied_files = [path for path in uncopied if path not in listing or not listing[path].is_repository]
    authorship = Authorship(state, request.thread, record, listing)
    return all(
        _is_covered(path, record, uncopied_files if sweep.is_work_tree else uncopied)
        and not _holds_others_work(path, listing, authorship)
        for sweep in request.sweeps
        for path in _swept(sweep)
    )


def _holds_others_work(top: str, listing: dict[str, Entry], authorship: Authorship) -> bool:
    """A server or an earlier task's job may have written there since the copies were made."""
    scanner = Scanner(_GROWTH * MAX_ENTRIES, _GROWTH * MAX_BYTES)
    scanner.scan(top, without=())
    changed = {path: now for path, now in scanner.entries.items() if not is_same(path, listing.get(path), now)}
    return bool(scanner.uncovered) or not all(map(authorship.is_the_tasks, changed, changed.values()))


def _swept(sweep: Sweep) -> list[str]:
    paths = [os.path.realpath(path) for path in targets.expand(sweep.pattern)]
    return [_work_tree_of(path) for path in paths] if sweep.is_work_tree else paths


def _is_covered(path: str, record: Record, uncopied: list[str]) -> bool:
    if is_off_limits(path) or not (record.covers(path) or is_installed(path)):
        return False
    return not any(is_within(each, path) or is_within(path, each) for each in uncopied)
