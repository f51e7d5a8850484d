"""Reads a thread's folder and shell, and the scripts that a command would run, for the risk gate to judge."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from . import threads
from .messages import File, InspectRequest, ShellContext
from .state import State

_MAX_SCRIPT_BYTES = 100_000
_SYSTEM_FOLDERS = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/games/", "/usr/lib/", "/usr/share/")


def inspect(state: State, request: InspectRequest) -> ShellContext:
    start = threads.start_of(state, request.thread)
    folder = start.folder
    environment, definitions = start.shell
    scalars = {name: variable.value for name, variable in definitions.variables.items() if not variable.is_array}
    variables = {**environment, **scalars, **state.fixed_variables}
    return ShellContext(
        folder=folder,
        files={name: _inspect_file(name, folder, variables.get("PATH", os.environ["PATH"])) for name in request.names},
        variables=variables,
        exported=threads.exported_names(state, request.thread),
        gone_folder=start.gone_folder,
        functions={
            name: function.code for name, function in definitions.functions.items() if not function.is_installed
        },
        aliases=definitions.aliases,
        arrays={name: variable.value for name, variable in definitions.variables.items() if variable.is_array},
        stamp=start.stamp,
    )


def _inspect_file(name: str, folder: str, search_path: str) -> File:
    try:
        if "/" in name:
            return _read_script(Path(folder, os.path.expanduser(name)))
        search_folders = [os.path.join(folder, entry) for entry in search_path.split(":")]  # Some may be relative.
        found = shutil.which(name, path=":".join(search_folders))
        if not found:
            return File("missing")
        if _belongs_to_a_package(os.path.realpath(found)):
            return File("program")
        return _read_script(Path(found))
    except (OSError, ValueError):
        return File("unreadable")


def _belongs_to_a_package(path: str) -> bool:
    return path.startswith(_SYSTEM_FOLDERS) or "/node_modules/" in path


def _read_script(path: Path) -> File:
    if not path.exists() or path.is_dir():
        return File("missing")
    if not path.is_file():  # Reading a pipe might never end, and would use up its data.
        return File("unreadable")
    with path.open("rb") as file:
        data = file.read(_MAX_SCRIPT_BYTES + 1)  # The extra byte shows the gate that a script is too long.
    if data.startswith(b"\x7fELF"):
        return File("program")
    return File("text", data.decode(errors="replace"))
