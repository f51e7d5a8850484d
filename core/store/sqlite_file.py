"""Looks after SQLite's file, which can be deleted, replaced or damaged with no error from SQLite."""

import asyncio
import math
import os
import sqlite3
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from core.errors import DamagedStoreError
from core.settings.user_files import private_file
from core.store.database import Database
from core.store.engines import name_of, sqlite_url
from core.store.faults import is_damage

_POLL_SECONDS = 0.5
_MIN_SCAN_SECONDS = 5
_SCAN_PAUSE_FACTOR = 1000  # Scanning for damage takes a thousandth of the time, however large the file grows.
_FAILED_RESCUE_SECONDS = 5  # The next try comes before this is over.
_DELETION_SECONDS = 60  # A deletion is mended at once, but shows for long enough that a monitor sees it.


def check_for_damage(path: Path) -> None:
    """Reads every page, on a connection of its own that holds up no writer."""
    with suppress(OSError):
        if not path.stat().st_size:  # SQLite would take an emptied file for a new database, and delete its journal.
            raise DamagedStoreError(str(path))
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            is_damaged = connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]
    except sqlite3.Error as error:
        is_damaged = is_damage(error)  # Any other error shows in the next transaction.
    if is_damaged:
        raise DamagedStoreError(str(path))


class SqliteFile:
    """The database must be open, so that its write-ahead log exists."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._condition = database.condition
        self._path = Path(name_of(database.url)).resolve()
        self._in_use = _inodes(self._path)

    async def keep_watching(self) -> None:
        next_scan_at = 0.0
        while True:
            await self.rescue_if_lost()
            self._check_disk()
            if time.monotonic() > next_scan_at:
                seconds = await asyncio.to_thread(self._scan)
                next_scan_at = time.monotonic() + max(_MIN_SCAN_SECONDS, seconds * _SCAN_PAUSE_FACTOR)
            await asyncio.sleep(_POLL_SECONDS)

    async def rescue_if_lost(self) -> str | None:
        """The open connection can still read a file that has lost its name. Returns what happened, if anything."""
        path = self._path
        found = _inodes(path)
        if found == self._in_use:
            return None
        if found.get(path) in (None, self._in_use.get(path)):
            target = path
            problem = f"{path}, or a file of its journal, was deleted while in use. It was written anew, with no loss."
        else:
            target = path.with_name(f"{path.name}.rescued-{datetime.now(UTC):%Y%m%d-%H%M%S}")
            problem = (
                f"{path} was replaced while in use, so the bot goes on in {target}. "
                "Restart it to use the new file, or end it and move that one back."
            )
        try:
            await self._database.switch(partial(self._copy, target=target))
        except (OSError, sqlite3.Error) as error:
            problem = f"{path} was deleted or replaced while in use, and can't be written anew: {error}."
            self._condition.report("rescue", problem, _FAILED_RESCUE_SECONDS)
            return problem
        self._path = target
        self._in_use = _inodes(target)
        self._condition.report("file", problem, _DELETION_SECONDS if target == path else math.inf)
        return problem

    def _copy(self, source: sa.Connection, target: Path) -> sa.URL:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = private_file(target.with_name(f"{target.name}.{os.getpid()}.part"))
        driver = source.connection.driver_connection
        assert driver
        try:
            with closing(sqlite3.connect(draft)) as copy:
                driver.backup(copy)
            for journal in _journals(self._path):  # SQLite would play these into whatever file has the name.
                if target == self._path or _inodes(self._path).get(journal) == self._in_use.get(journal):
                    journal.unlink(missing_ok=True)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        return sqlite_url(target)

    def _check_disk(self) -> None:
        """An idle bot writes nothing, and so would not find this out until someone needs it."""
        self._condition.clear("disk")
        with suppress(OSError):
            disk = os.statvfs(self._path)
            free_blocks = disk.f_bfree if os.geteuid() == 0 else disk.f_bavail
            if disk.f_flag & os.ST_RDONLY:
                self._condition.report("disk", f"The disk of {self._path} is read-only. Mount it for writing.")
            elif disk.f_blocks and not free_blocks:
                self._condition.report("disk", f"The disk of {self._path} is full. Free some space.")

    def _scan(self) -> float:
        """Returns the seconds that it took."""
        started = time.thread_time()
        try:
            check_for_damage(self._path)
        except DamagedStoreError as error:
            self._condition.report("scan", str(error))
        else:
            self._condition.clear("scan")
        return time.thread_time() - started


def _journals(path: Path) -> list[Path]:
    return [Path(f"{path}-wal"), Path(f"{path}-shm")]


def _inodes(path: Path) -> dict[Path, int]:
    inodes = {}
    for file in (path, *_journals(path)):
        with suppress(OSError):
            inodes[file] = file.stat().st_ino
    return inodes
