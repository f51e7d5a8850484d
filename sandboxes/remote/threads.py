"""What each thread carries from one command to the next: its folder and its variables."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from .state import State


def variables_of(state: State, thread: str) -> dict[str, str]:
    return {**(state.read(thread) or os.environ), **state.passed_in}


def exported_by(state: State, thread: str) -> list[str]:
    """The names of those that the thread or the settings have set, unlike those that any login has."""
    return sorted({*(state.read(f"{thread}.exported") or ()), *state.passed_in})


def folder_of(state: State, thread: str) -> str:
    folder = (state.read(thread) or {}).get("PWD") or ""
    return folder if _can_enter(folder) else str(Path.home())


def gone_folder(state: State, thread: str) -> str | None:
    """The folder that the thread takes itself to be in, if it is no longer there."""
    saved = state.read(thread)
    if not saved:
        return str(state.read(f"{thread}.lost") or "") or None
    folder = saved.get("PWD")
    return folder if folder and not _can_enter(folder) else None


def reset_folder(state: State, thread: str) -> dict[str, Any]:
    if gone_folder(state, thread):
        saved = state.read(thread)
        state.write(thread, saved and {**saved, "PWD": str(Path.home())})
        state.write(f"{thread}.lost", None)
    return {}


def save(state: State, thread: str, before: dict[str, str], after: dict[str, str]) -> None:
    if after == state.read(thread):  # Replacing a file makes ext4 write it out.
        return
    state.write(thread, after)
    changed = {name for name in {*before, *after} if before.get(name) != after.get(name)} - {"PWD", "OLDPWD"}
    if changed:
        state.write(f"{thread}.exported", sorted({*(state.read(f"{thread}.exported") or ()), *changed}))


def away_from_home(state: State) -> dict[str, str]:
    """The threads that are in another folder, with that folder."""
    threads = [name for name in state.names("threads/*") if "." not in name]
    folders = {thread: (state.read(thread) or {}).get("PWD") for thread in threads}
    return {thread: folder for thread, folder in folders.items() if folder and folder != str(Path.home())}


def _can_enter(folder: str) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.X_OK)
