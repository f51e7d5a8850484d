"""Files in and out, a piece at a time."""

from __future__ import annotations

import base64
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from .state import State
from .threads import folder_of

_UPLOADS = "[0-9a-f]" * 12 + "-[0-9]*"  # A folder for each, named after its thread and event.


def write_piece(_state: State, path: str, offset: int, data: str) -> dict[str, Any]:
    """The host may have other accounts, so the folders that it makes are this one's alone."""
    target = Path(os.path.expanduser(path))
    for folder in reversed(target.parents):
        if not folder.exists():
            folder.mkdir(mode=0o700, exist_ok=True)
    with target.open("r+b" if offset else "wb") as file:
        file.seek(offset)
        file.write(base64.b64decode(data))
    return {"path": str(target)}


def close_uploads() -> None:
    """Those that were saved while their folders were still open to other accounts."""
    with suppress(OSError):
        for folder in Path.home().glob(f"uploads/{_UPLOADS}"):
            if folder.is_dir() and folder.stat().st_mode & 0o077:
                folder.chmod(0o700)


def read_piece(_state: State, path: str, offset: int, size: int) -> dict[str, Any]:
    with open(path, "rb") as file:
        file.seek(offset)
        return {"data": base64.b64encode(file.read(size)).decode()}


def snapshot_file(state: State, thread: str, task: str, action: str, path: str, most: int) -> dict[str, Any]:
    source = Path(folder_of(state, thread), os.path.expanduser(path))
    if state.is_stopped(task):
        return {"problem": "the task was stopped"}
    try:
        if not source.is_file():
            return {"problem": f"{source} is not a file" if source.exists() else f"there is no {source}"}
        with source.open("rb") as file:
            data = file.read(most + 1)
        if not data or len(data) > most:
            return {"problem": f"it is larger than the limit of {most // 10**6} MB" if data else "it is empty"}
        copy = state.place(f"{action}/shared")
        copy.write_bytes(data)
    except OSError as error:
        return {"problem": str(error)}
    return {"path": str(copy), "size": len(data)}
