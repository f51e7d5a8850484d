"""Puts a folder in a tar file, while other programs may be changing it."""

from __future__ import annotations

import os
import tarfile
from pathlib import Path
from typing import IO, Callable, Iterator

from .state import OWN_STATE


class Packing:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.unreadable: list[str] = []

    def walk(self, is_closed: Callable[[Path], bool] = lambda _folder: False) -> Iterator[tuple[Path, int]]:
        """Yields each path with its size, and a folder before its content. Links are not followed."""
        waiting = sorted(self._folder.iterdir(), reverse=True)
        while waiting:
            path = waiting.pop()
            if path.match(OWN_STATE):
                continue
            try:
                size = path.lstat().st_size
                if not path.is_symlink() and path.is_dir() and not is_closed(path):
                    waiting += sorted(path.iterdir(), reverse=True)
            except OSError as error:
                self._note(path, error)
            else:
                yield path, size

    def add(self, tar: tarfile.TarFile, path: Path) -> bool:
        """Returns whether it has added a file or a link. A file with several names is stored whole under each."""
        try:
            member = tar.gettarinfo(path, str(path.relative_to(self._folder)))
            if member and member.islnk():
                member.type, member.linkname, member.size = tarfile.REGTYPE, "", path.stat().st_size
            file = path.open("rb") if member and member.isreg() else None
        except OSError as error:
            self._note(path, error)
            return False
        if file:
            with file:
                tar.addfile(member, _Padded(file, lambda: self._note(path, OSError())))
        elif member and not member.isdev():  # A socket makes no member at all.
            tar.addfile(member)
        return bool(file or (member and member.issym()))

    def _note(self, path: Path, error: OSError) -> None:
        name = os.fsencode(path.relative_to(self._folder)).decode(errors="replace")
        if not isinstance(error, FileNotFoundError) and name not in self.unreadable[-1:]:
            self.unreadable.append(name)


class _Padded:
    """A file that shrinks while it is read must still fill its place, or the rest of the tar file is lost."""

    def __init__(self, file: IO[bytes], note_shrunk: Callable[[], None]) -> None:
        self._file = file
        self._note_shrunk = note_shrunk

    def read(self, size: int = 0) -> bytes:
        data = self._file.read(size)
        if len(data) < size:
            self._note_shrunk()
        return data.ljust(size, b"\0")
