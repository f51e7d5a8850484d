"""Runs one bash command inside its supervisor: collects its output, enforces its timeout and stores its result."""

from __future__ import annotations

import os
import select
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from typing import IO, Callable

from . import bash_script, ownership, pipelines, processes, threads, wire
from .bash_script import SCRIPT_VARIABLE
from .messages import CommandResult, RunRequest
from .output import Output
from .state import State

TASK_VARIABLE = "SHELLHAND_TASK"  # Marks each process with the task that started it.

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
_UNSAVED_VARIABLES = ("_", "SHLVL", "SSH_CLIENT", "SSH_CONNECTION", TASK_VARIABLE)
_QUIET_SECONDS = 1  # After this long without output, look for a program that is waiting for keys.
_KILL_TIMEOUT_SECONDS = 2
_MAX_DESCRIPTION_CHARACTERS = 200


class SupervisedCommand:
    def __init__(self, state: State, request: RunRequest) -> None:
        self._state = state
        self._request = request
        self._output = Output(state, request.action)
        self._wait_statuses: dict[int, int] = {}

    def supervise(self, report: Callable[[], None]) -> None:
        """Calls `report` once when bash has started, and again when the result is stored."""
        self._output_pipe, output_writer = os.pipe()
        self._sigchld_pipe = _open_sigchld_pipe()
        self._open_pipes = [self._output_pipe, self._sigchld_pipe]
        request = self._request
        began = ownership.now()
        scratch_file = self._state.scratch_file
        with scratch_file() as command_file, scratch_file() as variables_file, scratch_file() as pipelines_file:
            variables = self._state.read(request.thread) or {**os.environ, **_NON_INTERACTIVE_VARIABLES}
            try:
                _write_command(command_file, request.command)
                script = bash_script.build(request.command, command_file, variables_file, pipelines_file)
                bash = self._start_bash(variables, script, output_writer)
            except OSError as error:
                self._store(CommandResult("exited", status=126, head=f"bash could not start: {error}\n"))
                return
            os.close(output_writer)
            report()
            result = self._await_bash(bash.pid)
            if not self._save_variables(variables, variables_file.read()):
                result = result._replace(stays_in=threads.folder_of(self._state, request.thread))
            result = result._replace(pipelines=pipelines.parse_failures(pipelines_file.read()))
        if not request.is_read_only:
            ownership.note_step(self._state, request.thread, began, as_root="sudo" in request.command)
        self._store(result)
        report()
        # Background jobs still hold the pipe. They would block or die if nobody read it.
        while self._reap_children():
            self._read_output(timeout=None)

    def _store(self, result: CommandResult) -> None:
        self._state.write(f"{self._request.action}/result", wire.encode(result))

    def _start_bash(self, variables: dict[str, str], script: str, output: int) -> subprocess.Popen[bytes]:
        folder = threads.folder_of(self._state, self._request.thread)
        gone_folder = threads.gone_folder(self._state, self._request.thread)
        if gone_folder:
            self._output.add(f"[{gone_folder} is gone, so this ran in {folder}]\n".encode(errors="replace"))
        return subprocess.Popen(
            ["bash", "--norc", "-c", f'eval "${SCRIPT_VARIABLE}"'],  # Under sshd, bash would read .bashrc again.
            executable=shutil.which("bash"),  # The thread may have changed its own PATH.
            env={**variables, **self._state.channel_env, SCRIPT_VARIABLE: script, TASK_VARIABLE: self._request.task},
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def _await_bash(self, pid: int) -> CommandResult:
        deadline = time.monotonic() + self._request.timeout
        while self._reap_children() and pid not in self._wait_statuses and time.monotonic() < deadline:
            seconds_left = max(deadline - time.monotonic(), 0)
            if not self._read_output(timeout=min(seconds_left, _QUIET_SECONDS)):
                self._end_keyboard_readers()
            self._output.publish()
        if pid not in self._wait_statuses:
            result = CommandResult("timed_out", survivors=self._kill_descendants())
        elif self._state.is_stopped(self._request.task):
            result = CommandResult("stopped")
        else:
            result = CommandResult("exited", status=_exit_code(self._wait_statuses[pid]))
        self._read_output(timeout=0)  # One read empties the pipe of all that bash wrote.
        head, cut = self._output.excerpt()
        return result._replace(head=head, cut=cut)

    def _end_keyboard_readers(self) -> None:
        """With nothing on stdin, programs such as vim read keys from stderr instead, and would wait for ever."""
        for process in _descendants(processes.Table()):
            with suppress(OSError):
                if os.path.samestat(os.stat(f"/proc/{process.pid}/fd/0"), os.fstat(self._output_pipe)):
                    self._output.add(f"\n[{process.name} needs a terminal, so it was ended. Use keys.]\n".encode())
                    processes.send_signal(process.pid, signal.SIGTERM)

    def _kill_descendants(self) -> list[str]:
        """Returns a description of each process that would not die."""
        deadline = time.monotonic() + _KILL_TIMEOUT_SECONDS
        while self._reap_children():
            table = processes.Table()
            descendants = _descendants(table)
            if time.monotonic() > deadline:
                return [describe(process) for process in descendants]
            table.kill(descendants)
            self._read_output(timeout=0.005)
        return []

    def _read_output(self, timeout: float | None) -> bool:
        """Waits for output, or for a child to end. Returns False if neither happened in time."""
        ready, _, _ = select.select(self._open_pipes, [], [], timeout)
        if self._sigchld_pipe in ready:
            os.read(self._sigchld_pipe, 4096)
        if self._output_pipe in ready:
            data = os.read(self._output_pipe, 2**20)
            if data:
                self._output.add(data)
            else:
                self._open_pipes.remove(self._output_pipe)
        return bool(ready)

    def _reap_children(self) -> bool:
        """Records the status of each child that has ended. Returns whether any child is left."""
        with suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    return True
                self._wait_statuses.setdefault(pid, status)
        return False

    def _save_variables(self, before: dict[str, str], env_output: bytes) -> bool:
        """Keeps the variables for the thread's next command. Returns False if bash was killed or replaced first."""
        if not env_output.endswith(b"\0"):
            return False
        after = {}
        for entry in env_output[:-1].split(b"\0"):
            name, _, value = os.fsdecode(entry).partition("=")
            after[name] = value
        threads.save_variables(self._state, self._request.thread, self._savable(before), self._savable(after))
        return True

    def _savable(self, variables: dict[str, str]) -> dict[str, str]:
        unsaved = {*_UNSAVED_VARIABLES, *self._state.channel_env}
        return {
            name: value
            for name, value in variables.items()
            if name not in unsaved and not name.startswith("_shellhand_")
        }


def describe(process: processes.Process) -> str:
    """Returns a process's command line for people to read, or just its name if it is the wrapper script."""
    command_line = process.read("cmdline").replace(b"\0", b" ").decode(errors="replace").strip()
    if not command_line or SCRIPT_VARIABLE in command_line:
        return process.name
    return command_line[:_MAX_DESCRIPTION_CHARACTERS]


def _descendants(table: processes.Table) -> list[processes.Process]:
    return table.trees(process for process in table.all if process.parent == os.getpid())


def _exit_code(wait_status: int) -> int:
    if os.WIFEXITED(wait_status):
        return os.WEXITSTATUS(wait_status)
    return 128 + os.WTERMSIG(wait_status)


def _write_command(file: IO[bytes], command: str) -> None:
    """A full disk may take only a part, and a part of a command must never run."""
    data = command.encode()
    if file.write(data) != len(data):
        raise OSError("there is no room for the command")


def _open_sigchld_pipe() -> int:
    """Returns a pipe that becomes readable whenever a child ends."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    return reader
