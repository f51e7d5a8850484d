"""Keeps what each thread carries from one command to the next: its folder, variables, functions and aliases."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from . import login, wire
from .messages import ThreadRequest
from .shell import NO_DEFINITIONS, Definitions, Shell
from .state import State
from .workspace_messages import Environment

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


class Start(NamedTuple):
    """What the thread's next command starts with."""

    shell: Shell
    folder: str
    gone_folder: str | None
    remarks: list[str]  # These say what is missing from the shell.

    @property
    def stamp(self) -> str:
        """This changes with anything that could change the risk gate's verdict."""
        facts = ascii((self.shell, self.folder, self.gone_folder))
        return hashlib.blake2b(facts.encode(), digest_size=12).hexdigest()


def start_of(state: State, thread: str) -> Start:
    _note_use(state, thread)
    environment = _saved_environment(state, thread)
    shell, remarks = _saved_shell(state, thread, environment) if environment else _new_shell(state, thread)
    return Start(shell, _folder_in(environment), _gone_folder(state, thread, environment), remarks)


def _saved_shell(state: State, thread: str, environment: dict[str, str]) -> tuple[Shell, list[str]]:
    definitions = _saved_definitions(state, thread)
    if definitions:
        return Shell(environment, definitions), []
    return Shell(environment), ["the thread's saved functions and plain variables could not be read"]


def _new_shell(state: State, thread: str) -> tuple[Shell, list[str]]:
    shell, problem = login.read(state)
    remarks = [problem] if problem else []
    if state.find(thread):
        remarks.append(f"the thread's saved folder and variables could not be read, so this ran in {Path.home()}")
    return shell._replace(environment={**shell.environment, **_NON_INTERACTIVE_VARIABLES}), remarks


def new_environment(state: State, _request: None) -> Environment:
    shell, _ = _new_shell(state, "threads/none")
    return Environment({**shell.environment, **state.fixed_variables})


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
    return _folder_in(_saved_environment(state, thread))


def _folder_in(environment: dict[str, str]) -> str:
    folder = environment.get("PWD")
    return folder if folder and _can_enter(folder) else str(Path.home())


def _gone_folder(state: State, thread: str, environment: dict[str, str]) -> str | None:
    """Returns the folder that the thread believes it is in, if its next command can't run there."""
    if not environment:
        return state.read(f"{thread}.lost") or None
    folder = environment.get("PWD")
    return folder if folder and not _can_enter(folder) else None


def note_lost_folder(state: State, thread: str, folder: str) -> None:
    """Remembers where a thread was before a reset. Otherwise it would mistake the home folder for that folder."""
    state.write(f"{thread}.lost", folder)


def reset_folder(state: State, request: ThreadRequest) -> None:
    """Moves a thread whose folder is gone to the home folder."""
    variables = _saved_environment(state, request.thread)
    if not _gone_folder(state, request.thread, variables):
        return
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
    if not state.find(name):
        return NO_DEFINITIONS
    try:
        return wire.decode(Definitions, state.read(name))
    except ValueError:
        return None


def _can_enter(folder: str) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.X_OK)
