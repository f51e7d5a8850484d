"""Moves files into and out of the sandbox, a chunk at a time."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from . import retention
from .messages import FileCopy, ReadChunkRequest, SnapshotRequest, WriteChunkRequest
from .state import State
from .threads import folder_of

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
    with open(request.path, "rb") as file:
        file.seek(request.offset)
        return file.read(request.size)


def snapshot_file(state: State, request: SnapshotRequest) -> FileCopy:
    """Copies a file that is to be shared, so that the bot can fetch it later as it is now."""
    source = Path(folder_of(state, request.thread), os.path.expanduser(request.path))
    if state.is_stopped(request.task):
        return FileCopy(problem="the task was stopped")
    try:
        if not source.exists():
            return FileCopy(problem=f"there is no {source}")
        if not source.is_file():
            return FileCopy(problem=f"{source} is not a file")
        with source.open("rb") as file:
            data = file.read(request.max_bytes + 1)
        if not data:
            return FileCopy(problem="it is empty")
        if len(data) > request.max_bytes:
            return FileCopy(problem=f"it is larger than the limit of {request.max_bytes // 10**6} MB")
        retention.make_room(state, len(data))
        copy = state.place(f"{retention.SAVED_FOLDER}/{retention.COPY_PREFIX}{os.urandom(8).hex()}")
        _write_or_delete(copy, 0, data)
    except OSError as error:
        return FileCopy(problem=str(error))
    return FileCopy(path=str(copy), size=len(data))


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
