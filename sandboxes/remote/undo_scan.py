"""Lists the files under a few roots, for `!undo`. It reads no file's content."""

from __future__ import annotations

import os
import re
import stat
import time
from typing import Collection, NamedTuple

from .state import OWN_STATE

MAX_ENTRIES = 100_000
MAX_BYTES = 500 * 10**6
MAX_FILE_BYTES = 10 * 10**6
_MAX_SECONDS = 20

_REPOSITORIES = frozenset({".git", ".hg", ".svn"})
# A package manager can fetch what is in these again.
_INSTALLED = re.compile(
    r"/(?:node_modules|__pycache__|\.cache|\.npm|\.nvm|\.pyenv|\.rustup|\.tox|\.m2/repository"
    r"|\.cargo/(?:registry|git|bin)|\.gradle/(?:caches|wrapper|daemon))(?:/|$)"
)
_PARTS_OF_A_VENV = ("bin", "lib", "lib64", "include")
_SIZE_OF_INSTALLED = -1
_NOT_FILES = ("/proc", "/sys", "/dev", "/run")
_OWN_STATE = f"/{OWN_STATE}"


class Entry(NamedTuple):
    mode: int
    size: int
    changed_at: float  # This is the ctime, which no program can set back.
    inode: int
    owner: tuple[int, int]
    content: str | None  # It is a copy's id, a link's target, or empty for a folder. With None, nothing was kept.

    @property
    def stamp(self) -> tuple[int, int, float]:
        """The inode is left out, since a restart of a container may renumber them."""
        return (self.mode, self.size, self.changed_at)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_open_folder(self) -> bool:
        """What is in a repository or an installed folder is not listed."""
        return self.is_folder and self.content is not None

    @property
    def is_installed(self) -> bool:
        return self.size == _SIZE_OF_INSTALLED

    @property
    def is_repository(self) -> bool:
        return self.is_folder and not self.is_open_folder and not self.is_installed

    @property
    def can_be_copied(self) -> bool:
        return stat.S_ISREG(self.mode) and self.size <= MAX_FILE_BYTES


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(f"{folder}/")


def is_installed(path: str) -> bool:
    return bool(_INSTALLED.search(path))


def is_off_limits(path: str) -> bool:
    is_in_repository = not _REPOSITORIES.isdisjoint(path.split("/"))
    return path == "/" or is_in_repository or _OWN_STATE in path or any(is_within(path, top) for top in _NOT_FILES)


def entry_at(path: str) -> Entry | None:
    """Returns None where there is nothing, or only what can't be copied, such as a socket."""
    try:
        info = os.lstat(path)
        target = os.readlink(path) if stat.S_ISLNK(info.st_mode) else None
    except OSError:
        return None
    owner = (info.st_uid, info.st_gid)
    if stat.S_ISDIR(info.st_mode):
        if is_installed(path) or _is_part_of_a_venv(path):
            return Entry(info.st_mode, _SIZE_OF_INSTALLED, 0, info.st_ino, owner, None)
        if not _is_repository(path):
            return Entry(info.st_mode, 0, 0, info.st_ino, owner, "")
        reflog = entry_at(f"{path}/logs/HEAD")  # It grows with each commit, and stays as it is for `git status`.
        return Entry(info.st_mode, reflog.size if reflog else 0, 0, info.st_ino, owner, None)
    if target is None and (not stat.S_ISREG(info.st_mode) or path.endswith("/.git")):
        return None
    return Entry(info.st_mode, info.st_size, info.st_ctime, info.st_ino, owner, target)


def _is_part_of_a_venv(folder: str) -> bool:
    parent, name = os.path.split(folder)
    return name in _PARTS_OF_A_VENV and os.access(f"{parent}/pyvenv.cfg", os.F_OK)


def _is_repository(folder: str) -> bool:
    if os.path.basename(folder) in _REPOSITORIES:
        return True
    return all(os.access(f"{folder}/{name}", os.F_OK) for name in ("HEAD", "objects", "refs"))  # It is a bare one.


class _TooLargeError(Exception):
    pass


class Scanner:
    """Each folder directly under a root is listed whole or not at all, so that one large folder spoils no other."""

    def __init__(self, max_entries: int, max_bytes: int) -> None:
        self.entries: dict[str, Entry] = {}
        self.uncovered: list[str] = []
        self._entries_left = max_entries
        self._bytes_left = max_bytes
        self._deadline = time.monotonic() + _MAX_SECONDS

    def scan(self, root: str, without: Collection[str]) -> None:
        for folder in sorted(self._take(root, without, is_deep=False)):
            self._take(folder, without, is_deep=True)

    def _take(self, top: str, without: Collection[str], is_deep: bool) -> list[str]:
        """Returns the folders that are still to be listed."""
        entry = entry_at(top)
        if not entry:
            return []
        found = {top: entry}
        folders = [top] if entry.is_open_folder else []
        size = entry.size if entry.can_be_copied else 0
        try:
            while folders:
                size += self._list(folders.pop(), without, found, folders, self._bytes_left - size)
                if not is_deep:
                    break
        except _TooLargeError:
            self.uncovered.append(top)
            return []
        for folder in folders:
            del found[folder]
        self.entries.update(found)
        self._entries_left -= len(found)
        self._bytes_left -= size
        return folders

    def _list(self, folder: str, without: Collection[str], found: dict[str, Entry], more: list[str], room: int) -> int:
        """Adds what is in the folder to `found`, and its folders to `more`. Returns the size of the copies."""
        size = 0
        try:
            with os.scandir(folder) as listing:
                for item in listing:
                    entry = None if item.path in without or item.path.endswith(_OWN_STATE) else entry_at(item.path)
                    if not entry:
                        continue
                    found[item.path] = entry
                    if entry.is_open_folder:
                        more.append(item.path)
                    size += entry.size if entry.can_be_copied else 0
                    if size > room or len(found) > self._entries_left or time.monotonic() > self._deadline:
                        raise _TooLargeError
        except OSError:
            self.uncovered.append(folder)
        return size
