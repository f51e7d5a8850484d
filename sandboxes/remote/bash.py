"""Builds the bash script that wraps a command, with the files through which it gets its input and reports back."""

from __future__ import annotations

import os
from typing import IO

from . import pipelines, shell_report
from .messages import Pipeline
from .shell import Definitions
from .state import State, path_of

SCRIPT_VARIABLE = "SHELLHAND_SHELL"  # Passes the script to bash.

# The command is read from a file, so it has no size limit and `pkill -f` can't find itself in it. The shell is
# saved both after the command and on exit, because the command may set its own trap or call `exit`. The script is
# all one line, so that bash's messages have the command's own line numbers.
_PROLOGUE = (
    f"unset {SCRIPT_VARIABLE}; "
    "[[ -r /run/shellhand/missing_programs.sh ]] && . /run/shellhand/missing_programs.sh; "
    "_shellhand_save() {{ {report}; }}; "
    "trap '{{ _shellhand_save || :; }} 2>/dev/null' EXIT; "
    "_shellhand_end() {{ _shellhand_save || :; _shellhand_save() {{ :; }}; exit $1; }}; "
    "IFS= read -rd '' _shellhand_command < {command} || :; "
    "shopt -s expand_aliases; "
    ". {definitions} 2>/dev/null || :; "
)
_END = "{ _shellhand_end $?; } 2>/dev/null"
_RUN = f'eval "$_shellhand_command"; {_END}'
# This ends inside the `eval`, whose own status would hide the codes of the last pipeline.
_RUN_WATCHED = f"""eval "$_shellhand_command"$'\\n''{_END}'; {_END}"""


class BashScript:
    def __init__(self, state: State, command: str, definitions: Definitions) -> None:
        self._files = [state.scratch_file() for _ in range(5)]
        command_file, definitions_file, scratch_file, self._report_file, self._pipelines_file = self._files
        _write_whole(command_file, command.encode())
        _write_whole(definitions_file, os.fsencode(definitions.as_script()))
        prologue = _PROLOGUE.format(
            report=shell_report.script(path_of(self._report_file), path_of(scratch_file)),
            command=path_of(command_file),
            definitions=path_of(definitions_file),
        )
        if pipelines.can_watch(command):
            self.text = f"{prologue}{pipelines.watch_script(path_of(self._pipelines_file))} {_RUN_WATCHED}"
        else:
            self.text = prologue + _RUN

    def reported_shell(self) -> list[shell_report.Record] | None:
        return shell_report.parse(self._report_file.read())

    def failed_pipelines(self) -> list[Pipeline]:
        return pipelines.parse_failures(self._pipelines_file.read())

    def close(self) -> None:
        for file in self._files:
            file.close()


def _write_whole(file: IO[bytes], data: bytes) -> None:
    """A full disk may take only a part, and a part of a command must never run."""
    if file.write(data) != len(data):
        raise OSError("there is no room for the command")
