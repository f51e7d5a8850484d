"""Holds the copies for `!undo` in one SQLite file. A content is stored once, whichever tasks and files have it."""

from __future__ import annotations

import hashlib
import json
import os
import zlib
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, Iterator, NamedTuple

from .state import State
from .undo_scan import MAX_FILE_BYTES, Entry

if TYPE_CHECKING:
    import sqlite3

_FILE = "undo.db"
_MAX_STORE_BYTES = 10**9
_LOCK_SECONDS = 100
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS copies (id TEXT PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS listings (task TEXT PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS changes (task TEXT PRIMARY KEY, data BLOB);
BEGIN IMMEDIATE;
"""


class Change(NamedTuple):
    before: Entry | None
    after: Entry | None
    is_the_tasks: bool  # If not, it happened while none of the task's steps ran.


class UndoStoreError(Exception):
    pass


@contextmanager
def open_store(state: State) -> Iterator[Store]:
    """The whole context is one transaction."""
    try:
        import sqlite3  # Its import would slow the start of every connection.
    except ImportError:
        raise UndoStoreError("this host's python3 has no sqlite3 module") from None
    path = state.place(_FILE)
    if path == state.in_memory(_FILE):
        raise UndoStoreError("the disk was full or read-only")
    try:
        path.touch(0o600)
        with closing(sqlite3.connect(str(path), timeout=_LOCK_SECONDS, isolation_level=None)) as connection:
            connection.executescript(_SCHEMA)
            disk = os.statvfs(path)
            # A disk that is nearly full may be the very thing that the task is about.
            limit = min(
                _MAX_STORE_BYTES, state.max_saved_bytes, path.stat().st_size + disk.f_bavail * disk.f_frsize // 4
            )
            yield Store(connection, limit)
            connection.commit()
    except (sqlite3.Error, OSError, zlib.error) as error:
        if type(error) is sqlite3.DatabaseError:  # It is damaged, and would fail every later task too.
            state.delete(_FILE)
        raise UndoStoreError(f"the store of copies failed ({error})") from error


def read_content(path: str) -> tuple[str, bytes] | None:
    """Returns the id of a file's content, and the content."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
            data = file.readall() if os.fstat(file.fileno()).st_size <= MAX_FILE_BYTES else None
    except OSError:
        return None
    return None if data is None else (hashlib.blake2b(data, digest_size=16).hexdigest(), data)


class Store:
    def __init__(self, connection: sqlite3.Connection, max_bytes: int) -> None:
        self._db = connection
        self._max_bytes = max_bytes
        self._room = max_bytes - self._used_bytes()

    def copy(self, path: str) -> str | None:
        """Returns the copy's id, or None if the file can't be read or there is no room."""
        content = read_content(path)
        if not content:
            return None
        copy_id, data = content
        if not self._db.execute("SELECT 1 FROM copies WHERE id = ?", (copy_id,)).fetchone():
            packed = zlib.compress(data, 1)
            if len(packed) > self._room:
                return None
            self._room -= len(packed)
            self._db.execute("INSERT INTO copies VALUES (?, ?)", (copy_id, packed))
        return copy_id

    def content(self, copy_id: str) -> bytes:
        [packed] = self._db.execute("SELECT data FROM copies WHERE id = ?", (copy_id,)).fetchone()
        return zlib.decompress(packed)

    def listing(self, task: str) -> dict[str, Entry] | None:
        """Returns what the files were before the task."""
        stored = self._read("listings", task)
        return None if stored is None else {path: Entry(*fields) for path, fields in stored.items()}

    def latest_listing(self) -> dict[str, Entry]:
        row = self._db.execute("SELECT task FROM listings ORDER BY rowid DESC").fetchone()
        return (self.listing(row[0]) or {}) if row else {}

    def save_listing(self, task: str, listing: dict[str, Entry]) -> None:
        self._write("listings", task, listing)

    def changes(self, task: str) -> dict[str, Change] | None:
        stored = self._read("changes", task)
        if stored is None:
            return None
        return {
            path: Change(before and Entry(*before), after and Entry(*after), is_the_tasks)
            for path, (before, after, is_the_tasks) in stored.items()
        }

    def save_changes(self, task: str, changes: dict[str, Change]) -> None:
        self._write("changes", task, changes)

    def tidy(self, state: State, newest: str, listing: dict[str, Entry]) -> None:
        """Keeps the listings of open tasks, and the newest, which saves the next task from reading unchanged files."""
        in_listings = {entry.content for entry in listing.values()}
        for task in self._tasks_in("listings"):
            if task != newest and (task in self._tasks_in("changes") or not state.find(task)):
                self._db.execute("DELETE FROM listings WHERE task = ?", (task,))
            elif task != newest:
                in_listings.update(entry.content for entry in (self.listing(task) or {}).values())
        tasks = self._tasks_in("changes")
        self._keep_only([task for task in tasks if state.find(task)], in_listings)
        while self._used_bytes() > self._max_bytes * 0.75 and (tasks := self._tasks_in("changes")):
            self._keep_only(tasks[len(tasks) // 2 + 1 :], in_listings)

    def forget_changes(self, task: str) -> None:
        self._db.execute("DELETE FROM changes WHERE task = ?", (task,))

    def _keep_only(self, tasks: list[str], in_listings: set[str | None]) -> None:
        needed = set(in_listings)
        for task in self._tasks_in("changes"):
            if task in tasks:
                needed.update(change.before.content for change in (self.changes(task) or {}).values() if change.before)
            else:
                self.forget_changes(task)
        unused = [row for row in self._db.execute("SELECT id FROM copies") if row[0] not in needed]
        self._db.executemany("DELETE FROM copies WHERE id = ?", unused)

    def _used_bytes(self) -> int:
        pages, free, size = (
            self._db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)

    def _tasks_in(self, table: str) -> list[str]:
        return [task for (task,) in self._db.execute(f"SELECT task FROM {table} ORDER BY rowid")]

    def _read(self, table: str, task: str) -> Any:
        row = self._db.execute(f"SELECT data FROM {table} WHERE task = ?", (task,)).fetchone()
        return json.loads(zlib.decompress(row[0])) if row else None

    def _write(self, table: str, task: str, value: object) -> None:
        self._db.execute(f"REPLACE INTO {table} VALUES (?, ?)", (task, zlib.compress(json.dumps(value).encode(), 1)))
