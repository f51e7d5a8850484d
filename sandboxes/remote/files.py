"""Reads the scripts that a command would run, so that they can be judged first."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Any

from . import threads
from .state import State

_MOST_BYTES = 100_000
_SYSTEM_PROGRAMS = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/games/", "/usr/lib/", "/usr/share/")


def look(state: State, thread: str, names: list[str]) -> dict[str, Any]:
    folder, variables = threads.folder_of(state, thread), threads.variables_of(state, thread)
    return {
        "folder": folder,
        "files": {name: _file(name, folder, variables.get("PATH")) for name in names},
        "variables": variables,
        "exported": threads.exported_by(state, thread),
        "gone_folder": threads.gone_folder(state, thread),
    }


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
            if "/node_modules/" in os.path.realpath(found):  # A package's own, as those above are.
                return {"kind": "program"}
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
