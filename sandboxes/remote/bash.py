"""A bash that waits with a thread's shell for one command, and the files through which it reports back."""

from __future__ import annotations

import os
import shutil
import subprocess
from contextlib import suppress
from typing import IO, NamedTuple

from . import pipelines, processes, shell_report
from .messages import Pipeline
from .shell import Definitions
from .state import State, path_of

TASK_VARIABLE = "SHELLHAND_TASK"  # Marks each process with the task that started it.
SCRIPT_VARIABLE = "SHELLHAND_SHELL"  # Passes the script to bash.

# The command is read from a file, so it has no size limit and `pkill -f` can't find itself in it. The shell is
# saved both after the command and on exit, because the command may set its own trap or call `exit`. The script is
# all one line, so that bash's messages have the command's own line numbers. While it waits, bash has the name of
# shellhand's own processes, so that it keeps no sandbox awake.
_PROLOGUE = (
    f"unset {SCRIPT_VARIABLE}; "
    f"printf {processes.OWN_NAME} 2>/dev/null >/proc/self/comm; "
    "[[ -r /run/shellhand/missing_programs.sh ]] && . /run/shellhand/missing_programs.sh; "
    "_shellhand_save() {{ {report}; }}; "
    "_shellhand_end() {{ _shellhand_save || :; _shellhand_save() {{ :; }}; exit $1; }}; "
    "shopt -s expand_aliases; "
    ". {definitions} 2>/dev/null || :; "
    "TMOUT= builtin read -r _shellhand_way < {go} || exit; "
    "printf bash 2>/dev/null >/proc/self/comm; SECONDS=0; "
    "trap '{{ _shellhand_save || :; }} 2>/dev/null' EXIT; "
    "IFS= builtin read -rd '' _shellhand_command < {command} || :; "
)
_END = "{ _shellhand_end $?; } 2>/dev/null"
_RUN = f'eval "$_shellhand_command"; {_END}'
# This ends inside the `eval`, whose own status would hide the codes of the last pipeline.
_RUN_WATCHED = f"""eval "$_shellhand_command"$'\\n''{_END}'; {_END}"""


class Setting(NamedTuple):
    """All that a bash is started with. One that was started ahead serves only a command with an equal setting."""

    task: str
    folder: str
    inode: int  # The folder may have been deleted and made anew.
    environment: dict[str, str]
    definitions: Definitions


class Bash:
    def __init__(self, state: State, setting: Setting) -> None:
        """Raises `OSError` if bash can't start."""
        self.setting = setting
        self._files = [state.scratch_file() for _ in range(5)]
        self._command_file, definitions_file, scratch_file, self._report_file, self._pipelines_file = self._files
        _write_whole(definitions_file, os.fsencode(setting.definitions.as_script()))
        self.output, output_writer = _pipe()
        go_reader, self._go = _pipe()
        self._files += [go_reader, self._go]
        prologue = _PROLOGUE.format(
            report=shell_report.script(path_of(self._report_file), path_of(scratch_file)),
            definitions=path_of(definitions_file),
            go=path_of(go_reader),
            command=path_of(self._command_file),
        )
        watch = pipelines.watch_script(path_of(self._pipelines_file))
        script = f"{prologue}if [[ $_shellhand_way ]]; then {watch} {_RUN_WATCHED}; else {_RUN}; fi"
        with output_writer:
            self.process = subprocess.Popen(
                ["bash", "--norc", "-c", f'eval "${SCRIPT_VARIABLE}"'],  # Under sshd, bash would read .bashrc again.
                executable=shutil.which("bash"),  # The thread may have changed its own PATH.
                env={
                    **setting.environment,
                    **state.fixed_variables,
                    SCRIPT_VARIABLE: script,
                    TASK_VARIABLE: setting.task,
                },
                cwd=setting.folder,
                stdin=subprocess.DEVNULL,
                stdout=output_writer,
                stderr=output_writer,
                start_new_session=True,
            )

    def run(self, command: str) -> None:
        """Raises `OSError` if the command can't be handed over."""
        _write_whole(self._command_file, command.encode())
        self._go.write(b"watched\n" if pipelines.can_watch(command) else b"\n")

    def reported_shell(self) -> list[shell_report.Record] | None:
        return shell_report.parse(self._report_file.read())

    def failed_pipelines(self) -> list[Pipeline]:
        return pipelines.parse_failures(self._pipelines_file.read())

    def close(self) -> None:
        """The output stays open, for background jobs."""
        for file in self._files:
            file.close()

    def discard(self) -> None:
        """Ends a bash that has had no command."""
        with suppress(OSError):
            self.process.kill()
        self.process.wait()
        self.close()
        self.output.close()


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    reader, writer = os.pipe()
    return open(reader, "rb", buffering=0), open(writer, "wb", buffering=0)


def _write_whole(file: IO[bytes], data: bytes) -> None:
    """A full disk may take only a part, and a part of a command must never run."""
    if file.write(data) != len(data):
        raise OSError("there is no room for the command")
