"""Goes through a folder to put it in a tar file."""

from __future__ import annotations

import tarfile
from pathlib import Path
from typing import Callable, Iterator

OWN_STATE = ".local/state/shellhand"  # It holds threads' variables and, on a shared host, other channels' state.


def walk(folder: Path, is_closed: Callable[[Path], bool]) -> Iterator[Path]:
    """Yields each folder before its content, unless it is closed. Links are not followed."""
    waiting = sorted(folder.iterdir(), reverse=True)
    while waiting:
        path = waiting.pop()
        if path.match(OWN_STATE):
            continue
        yield path
        if not path.is_symlink() and path.is_dir() and not is_closed(path):
            waiting += sorted(path.iterdir(), reverse=True)


def add_whole(tar: tarfile.TarFile, path: Path, name: str) -> None:
    """Adds a file, a link or an empty folder. A file with several names is stored whole under each."""
    if path.is_symlink() or path.is_dir():
        tar.add(path, name, recursive=False)
    elif path.is_file():
        with path.open("rb") as file:
            member = tar.gettarinfo(arcname=name, fileobj=file)
            if member.islnk():
                member.type, member.linkname, member.size = tarfile.REGTYPE, "", path.stat().st_size
            tar.addfile(member, file)
