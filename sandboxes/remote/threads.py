"""Keeps what each thread carries from one command to the next: its folder, variables, functions and aliases."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from . import login, wire
from .messages import ThreadRequest
from .shell import NO_DEFINITIONS, Definitions, Shell
from .state import State

_NON_INTERACTIVE_VARIABLES = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "SYSTEMD_PAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "false",
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
}


def shell_of(state: State, thread: str) -> tuple[Shell, list[str]]:
    """Returns the shell that the thread's next command starts with, and remarks on what is missing from it."""
    _note_use(state, thread)
    environment = _saved_environment(state, thread)
    if environment:
        definitions = _saved_definitions(state, thread)
        if definitions:
            return Shell(environment, definitions), []
        return Shell(environment), ["the thread's saved functions and plain variables could not be read"]
    shell, problem = login.read(state)
    remarks = [problem] if problem else []
    if state.find(thread):
        remarks.append(f"the thread's saved folder and variables could not be read, so this ran in {Path.home()}")
    return shell._replace(environment={**shell.environment, **_NON_INTERACTIVE_VARIABLES}), remarks


def save_shell(state: State, thread: str, before: Shell, after: Shell) -> None:
    # Replacing a file is slow, because ext4 then writes it out.
    if after.definitions != _saved_definitions(state, thread):
        state.write(f"{thread}.definitions", wire.encode(after.definitions))
    if after.environment == _saved_environment(state, thread):
        return
    state.write(thread, after.environment)
    names = {*before.environment, *after.environment} - {"PWD", "OLDPWD"}
    changed = {name for name in names if before.environment.get(name) != after.environment.get(name)}
    if changed:
        state.write(f"{thread}.exported", sorted(_names_set_by(state, thread) | changed))


def exported_names(state: State, thread: str) -> list[str]:
    """Returns the names of the variables that the thread or the settings have set, without a login's usual names."""
    return sorted(_names_set_by(state, thread).union(state.channel_env))


def folder_of(state: State, thread: str) -> str:
    """Returns the folder that the thread's next command runs in."""
    folder = _saved_environment(state, thread).get("PWD")
    return folder if folder and _can_enter(folder) else str(Path.home())


def gone_folder(state: State, thread: str) -> str | None:
    """Returns the folder that the thread believes it is in, if its next command can't run there."""
    variables = _saved_environment(state, thread)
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
    variables = _saved_environment(state, request.thread)
    if variables:
        state.write(request.thread, {**variables, "PWD": str(Path.home())})
    state.write(f"{request.thread}.lost", None)


def folder_away_from_home(state: State, thread: str) -> str | None:
    folder = _saved_environment(state, thread).get("PWD")
    return None if folder == str(Path.home()) else folder


def folders_away_from_home(state: State) -> dict[str, str]:
    """Returns the folder of each thread that is not in the home folder."""
    threads = [name for name in state.names("threads/*") if "." not in name]  # A thread's other files have a suffix.
    folders = {thread: folder_away_from_home(state, thread) for thread in threads}
    return {thread: folder for thread, folder in folders.items() if folder}


def _note_use(state: State, thread: str) -> None:
    """Keeps the thread from being deleted as old."""
    file = state.find(thread)
    if file:
        with suppress(OSError):
            os.utime(file)


def _names_set_by(state: State, thread: str) -> set[str]:
    return set(state.read(f"{thread}.exported") or ())


def _saved_environment(state: State, thread: str) -> dict[str, str]:
    environment = state.read(thread)
    return environment if isinstance(environment, dict) else {}


def _saved_definitions(state: State, thread: str) -> Definitions | None:
    """Returns None if their file is damaged."""
    name = f"{thread}.definitions"
    try:
        return wire.decode(Definitions, state.read(name))
    except ValueError:
        return None if state.find(name) else NO_DEFINITIONS


def _can_enter(folder: str) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.X_OK)
