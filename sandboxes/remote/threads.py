"""Keeps what each thread carries from one command to the next: its folder and its variables."""

from __future__ import annotations

import os
from pathlib import Path

from .messages import ThreadRequest
from .state import State


def variables_of(state: State, thread: str) -> dict[str, str]:
    variables = state.read(thread) or os.environ
    return {**variables, **state.channel_env}


def exported_names(state: State, thread: str) -> list[str]:
    """Returns the names of the variables that the thread or the settings have set, without a login's usual names."""
    return sorted(_names_set_by(state, thread).union(state.channel_env))


def folder_of(state: State, thread: str) -> str:
    """Returns the folder that the thread's next command runs in."""
    folder = _saved_folder(state, thread)
    return folder if folder and _can_enter(folder) else str(Path.home())


def gone_folder(state: State, thread: str) -> str | None:
    """Returns the folder that the thread believes it is in, if its next command can't run there."""
    variables = state.read(thread)
    if not variables:
        return state.read(f"{thread}.lost") or None
    folder = variables.get("PWD")
    return folder if folder and not _can_enter(folder) else None


def note_lost_folder(state: State, thread: str, folder: str) -> None:
    """Remembers where a thread was before a reset. Otherwise it would mistake the home folder for that folder."""
    state.write(f"{thread}.lost", folder)


def reset_folder(state: State, request: ThreadRequest) -> None:
    """Moves a thread whose folder is gone to the home folder."""
    if not gone_folder(state, request.thread):
        return
    variables = state.read(request.thread)
    if variables:
        variables["PWD"] = str(Path.home())
    state.write(request.thread, variables)
    state.write(f"{request.thread}.lost", None)


def save_variables(state: State, thread: str, before: dict[str, str], after: dict[str, str]) -> None:
    if after == state.read(thread):  # Replacing a file is slow, because ext4 then writes it out.
        return
    state.write(thread, after)
    names = {*before, *after} - {"PWD", "OLDPWD"}
    changed = {name for name in names if before.get(name) != after.get(name)}
    if changed:
        state.write(f"{thread}.exported", sorted(_names_set_by(state, thread) | changed))


def folders_away_from_home(state: State) -> dict[str, str]:
    """Returns the folder of each thread that is not in the home folder."""
    threads = [name for name in state.names("threads/*") if "." not in name]  # A thread's other files have a suffix.
    folders = {}
    for thread in threads:
        folder = _saved_folder(state, thread)
        if folder and folder != str(Path.home()):
            folders[thread] = folder
    return folders


def _names_set_by(state: State, thread: str) -> set[str]:
    return set(state.read(f"{thread}.exported") or ())


def _saved_folder(state: State, thread: str) -> str | None:
    variables: dict[str, str] = state.read(thread) or {}
    return variables.get("PWD")


def _can_enter(folder: str) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.X_OK)
