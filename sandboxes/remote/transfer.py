"""Moves files into and out of the sandbox, a chunk at a time."""

from __future__ import annotations

import os
import tarfile
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Iterator

from . import retention
from .folders import Packing
from .messages import FileCopy, ReadChunkRequest, SnapshotRequest, WriteChunkRequest
from .state import OWN_STATE, State
from .threads import folder_of

_CHUNK_BYTES = 2**20
_MAX_FOLDER_ENTRIES = 20_000
_UPLOAD_FOLDERS = "uploads/" + "[0-9a-f]" * 12 + "-[0-9]*"  # Each is named after a thread and an event.


def write_chunk(_state: State, request: WriteChunkRequest) -> str:
    """Returns the file's whole path."""
    target = Path(os.path.expanduser(request.path))
    for folder in reversed(target.parents):
        if not folder.exists():
            folder.mkdir(mode=0o700, exist_ok=True)  # The host may have other accounts.
    _write_or_delete(target, request.offset, request.data)
    return str(target)


def make_uploads_private() -> None:
    """Closes the upload folders that an older version left open to other accounts."""
    with suppress(OSError):
        for folder in Path.home().glob(_UPLOAD_FOLDERS):
            if folder.is_dir() and folder.stat().st_mode & 0o077:
                folder.chmod(0o700)


def read_chunk(_state: State, request: ReadChunkRequest) -> bytes:
    with open(os.path.expanduser(request.path), "rb") as file:
        file.seek(request.offset)
        return file.read(request.size)


def snapshot_file(state: State, request: SnapshotRequest) -> FileCopy:
    """Copies what is to be shared, so that the bot can fetch it later as it is now."""
    source = Path(folder_of(state, request.thread), os.path.expanduser(request.path))
    if state.is_stopped(request.task):
        return FileCopy(problem="the task was stopped")
    try:
        if not source.exists():
            return FileCopy(problem=f"there is no {source}")
        if request.takes_folders and source.is_dir():
            return _copy_folder(state, source.resolve(), request.max_bytes)
        if not source.is_file():
            return FileCopy(problem=f"{source} is not a file")
        return _copy_file(state, source, request.max_bytes)
    except OSError as error:
        return FileCopy(problem=str(error))


def _copy_file(state: State, source: Path, max_bytes: int) -> FileCopy:
    size = source.stat().st_size
    if size > max_bytes:
        return _too_large(max_bytes)
    with source.open("rb") as file, _new_copy(state, size) as copy:
        while copy.tell() <= max_bytes and (chunk := file.read(_CHUNK_BYTES)):  # The file may still be growing.
            copy.write(chunk)
        size = copy.tell()
    if 0 < size <= max_bytes:
        return FileCopy(path=copy.name, size=size)
    os.unlink(copy.name)
    return _too_large(max_bytes) if size else FileCopy(problem="it is empty")


def _copy_folder(state: State, folder: Path, max_bytes: int) -> FileCopy:
    """The copy is a tar file. It names each link and `.git` folder too, so that the bot can say what it left out."""
    if any(each.match(OWN_STATE) for each in (folder, *folder.parents)):
        return FileCopy(problem="it holds shellhand's own state")
    packing = Packing(folder)
    sizes = dict(islice(packing.walk(is_closed=lambda path: path.name == ".git"), _MAX_FOLDER_ENTRIES + 1))
    if len(sizes) > _MAX_FOLDER_ENTRIES:
        return FileCopy(problem=f"it holds more than {_MAX_FOLDER_ENTRIES:,} files", is_too_large=True)
    if not sizes:
        return FileCopy(problem="nothing in it can be read" if packing.unreadable else "it is empty")
    size = sum(sizes.values())
    if size > max_bytes:
        return _too_large(max_bytes)
    with _new_copy(state, size) as copy, tarfile.open(fileobj=copy, mode="w") as tar:
        for path in sizes:
            packing.add(tar, path)
    return FileCopy(path=copy.name, size=size, folder=str(folder), unreadable=packing.unreadable)


def _too_large(max_bytes: int) -> FileCopy:
    return FileCopy(problem=f"it is larger than the limit of {max_bytes // 10**6} MB", is_too_large=True)


@contextmanager
def _new_copy(state: State, size: int) -> Iterator[IO[bytes]]:
    retention.make_room_for_copy(state, size)
    path = state.place(f"{retention.SAVED_FOLDER}/{retention.COPY_PREFIX}{os.urandom(8).hex()}")
    try:
        with open(str(path), "wb") as copy:
            yield copy
    except OSError:  # A part of a copy would keep a full disk full.
        path.unlink(missing_ok=True)
        raise


def _write_or_delete(target: Path, offset: int, data: bytes) -> None:
    """A part of a file would pass for the whole, and would keep a full disk full."""
    file = target.open("r+b" if offset else "wb")
    try:
        with file:
            file.seek(offset)
            file.write(data)
    except OSError:
        target.unlink()
        raise
