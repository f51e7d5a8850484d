"""Builds the bash script that wraps a command."""

from __future__ import annotations

import os
from typing import IO

from . import pipelines

SCRIPT_VARIABLE = "SHELLHAND_SHELL"  # Passes the script to bash.

# The command is read from a file, so it has no size limit and `pkill -f` can't find itself in it. The variables are
# saved both after the command and on exit, because the command may set its own trap or call `exit`. The script is
# all one line, so that bash's messages have the command's own line numbers.
_PROLOGUE = (
    f"unset {SCRIPT_VARIABLE}; "
    "[[ -r /run/shellhand/missing_programs.sh ]] && . /run/shellhand/missing_programs.sh; "
    '_shellhand_save() {{ command -p env -0 PWD="$PWD" >| {variables}; }}; '
    "trap '{{ _shellhand_save || :; }} 2>/dev/null' EXIT; "
    "_shellhand_end() {{ _shellhand_save || :; _shellhand_save() {{ :; }}; exit $1; }}; "
    "IFS= read -rd '' _shellhand_command < {command} || :; "
)
_END = "{ _shellhand_end $?; } 2>/dev/null"
_RUN = f'eval "$_shellhand_command"; {_END}'
# This ends inside the `eval`, whose own status would hide the codes of the last pipeline.
_RUN_WATCHED = f"""eval "$_shellhand_command"$'\\n''{_END}'; {_END}"""


def build(command: str, command_file: IO[bytes], variables_file: IO[bytes], pipelines_file: IO[bytes]) -> str:
    """Returns a script that runs `command_file`, and reports its variables and failed pipelines in the other files."""
    prologue = _PROLOGUE.format(command=_path_of(command_file), variables=_path_of(variables_file))
    if pipelines.can_watch(command):
        return f"{prologue}{pipelines.watch_script(_path_of(pipelines_file))} {_RUN_WATCHED}"
    return prologue + _RUN


def _path_of(file: IO[bytes]) -> str:
    return f"/proc/{os.getpid()}/fd/{file.fileno()}"
