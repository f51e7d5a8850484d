"""Runs one bash command as its supervisor: collects its output, enforces its timeout and stores its result."""

from __future__ import annotations

import os
import select
import shutil
import signal
import subprocess
import time
from contextlib import closing, suppress
from functools import lru_cache

from . import ownership, processes, supervisor, threads, wire
from .bash_script import SCRIPT_VARIABLE, BashScript
from .carry_over import CarryOver
from .messages import CommandResult, RunRequest
from .output import Output
from .state import State

TASK_VARIABLE = "SHELLHAND_TASK"  # Marks each process with the task that started it.

_QUIET_SECONDS = 1  # After this long without output, look for a program that is waiting for keys.
_KILL_TIMEOUT_SECONDS = 2
_MAX_DESCRIPTION_CHARACTERS = 200


class SupervisedCommand:
    def __init__(self, state: State, request: RunRequest) -> None:
        self._state = state
        self._request = request
        self._shell, self._remarks = threads.shell_of(state, request.thread)
        self._unused_functions = self._shell.definitions.unused_by(request.command)
        self._output = Output(state, request.action)
        self._bash: subprocess.Popen[bytes] | None = None
        self._wait_status: int | None = None

    def start(self) -> None:
        """Makes this process the command's supervisor, and starts bash."""
        supervisor.take_on(self._state, self._request.action)
        self._output_pipe, output_writer = os.pipe()
        self._sigchld_pipe = _sigchld_pipe()
        self._open_pipes = [self._output_pipe, self._sigchld_pipe]
        self._began = ownership.now()
        definitions = self._shell.definitions.without(self._unused_functions)
        try:
            self._script = BashScript(self._state, self._request.command, definitions)
            self._bash = self._start_bash(self._script.text, output_writer)
        except OSError as error:
            self._output.add(f"bash could not start: {error}\n".encode())
        os.close(output_writer)

    def finish(self) -> CommandResult:
        """Waits for the result, and stores it."""
        result = self._collect_result() if self._bash else CommandResult("exited", 126, *self._output.excerpt())
        self._state.write(f"{self._request.action}/result", wire.encode(result))
        if not self._try_to_resign():
            self._state.afterwards = self._outlast_background_jobs
        return result

    def _collect_result(self) -> CommandResult:
        request = self._request
        with closing(self._script):
            result = self._await_bash()
            if not self._save_shell(self._script):
                result = result._replace(stays_in=threads.folder_of(self._state, request.thread))
            result = result._replace(pipelines=self._script.failed_pipelines(), remarks=self._remarks or ())
        if not request.is_read_only:
            ownership.note_step(self._state, request.thread, self._began, as_root="sudo" in request.command)
        return result

    def _try_to_resign(self) -> bool:
        if self._reap_children():
            return False
        try:
            supervisor.resign(self._state, self._request.action)
        except OSError:  # The disk may have turned read-only.
            return False
        os.close(self._output_pipe)
        return True

    def _outlast_background_jobs(self) -> None:
        """They still hold the pipe, and would block or die if nobody read it."""
        while self._reap_children():
            self._read_output(timeout=None)

    def _start_bash(self, script: str, output: int) -> subprocess.Popen[bytes]:
        folder = threads.folder_of(self._state, self._request.thread)
        gone_folder = threads.gone_folder(self._state, self._request.thread)
        if gone_folder:
            self._output.add(f"[{gone_folder} is gone, so this ran in {folder}]\n".encode(errors="replace"))
        variables = {**self._shell.environment, **self._state.channel_env}
        return subprocess.Popen(
            ["bash", "--norc", "-c", f'eval "${SCRIPT_VARIABLE}"'],  # Under sshd, bash would read .bashrc again.
            executable=shutil.which("bash"),  # The thread may have changed its own PATH.
            env={**variables, SCRIPT_VARIABLE: script, TASK_VARIABLE: self._request.task},
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def _await_bash(self) -> CommandResult:
        deadline = time.monotonic() + self._request.timeout
        while self._reap_children() and self._wait_status is None and time.monotonic() < deadline:
            seconds_left = max(deadline - time.monotonic(), 0)
            if not self._read_output(timeout=min(seconds_left, _QUIET_SECONDS)):
                self._end_keyboard_readers()
            self._output.publish()
        if self._wait_status is None:
            result = CommandResult("timed_out", survivors=self._kill_descendants())
        elif self._state.is_stopped(self._request.task):
            result = CommandResult("stopped")
        else:
            result = CommandResult("exited", status=_exit_code(self._wait_status))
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
        """Collects each child that has ended, and notes the status of bash. Returns whether any child is left."""
        with suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    return True
                if self._bash and pid == self._bash.pid and self._wait_status is None:
                    self._wait_status = status
                    self._bash.returncode = status  # Otherwise Popen would wait for whichever child gets that pid next.
        return False

    def _save_shell(self, script: BashScript) -> bool:
        """Keeps the shell for the thread's next command. Returns False if that could not be done."""
        records = script.reported_shell()
        if records is None:
            return False
        carried = CarryOver(self._shell, withheld={TASK_VARIABLE, *self._state.channel_env})
        carried.shell.definitions.functions.update(self._unused_functions)
        carried.take(records)
        try:
            if carried.shell != self._shell or self._remarks:  # A remark may be about a file that needs mending.
                threads.save_shell(self._state, self._request.thread, self._shell, carried.shell)
        except OSError:
            return False
        self._remarks += carried.remarks
        return True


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


@lru_cache(maxsize=1)
def _sigchld_pipe() -> int:
    """Returns a pipe that becomes readable whenever a child ends."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    return reader
