"""Reads the scripts that a command would run, so that they can be judged first."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Any

from .state import State

_MOST_BYTES = 100_000
_SYSTEM_PROGRAMS = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/games/", "/usr/lib/", "/usr/share/")


def look(state: State, thread: str, names: list[str]) -> dict[str, Any]:
    folder, search_path = thread_folder(state, thread), (state.read(thread) or os.environ).get("PATH")
    return {"folder": folder, "files": {name: _file(name, folder, search_path) for name in names}}


def thread_folder(state: State, thread: str) -> str:
    folder = (state.read(thread) or {}).get("PWD") or ""
    return folder if os.access(folder, os.X_OK) else str(Path.home())


def _file(name: str, folder: str, search_path: str | None) -> dict[str, str]:
    try:
        if "/" in name:
            path = Path(folder, os.path.expanduser(name))
        else:
            os.chdir(folder)  # PATH may hold relative folders.
            found = shutil.which(name, path=search_path)
            if not found or os.path.realpath(found).startswith(_SYSTEM_PROGRAMS):
                return {"kind": "program" if found else "missing"}
            path = Path(found)
        if not path.exists() or path.is_dir():
            return {"kind": "missing"}
        if not path.is_file():  # Reading a pipe might never end, and would use it up.
            return {"kind": "unreadable"}
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except (OSError, ValueError):
        return {"kind": "unreadable"}
    if data.startswith(b"\x7fELF"):
        return {"kind": "program"}
    return {"kind": "text", "text": data.decode(errors="replace")}  # One that is too long is judged so.
