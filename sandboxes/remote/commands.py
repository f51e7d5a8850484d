"""Runs one bash command under its own supervisor."""

from __future__ import annotations

import os
import select
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from typing import IO, Any, Callable

from . import ownership, pipelines, processes, threads
from .output import Output
from .state import State
from .supervisor import Supervisor

TASK_VARIABLE = "SHELLHAND_TASK"
SCRIPT_VARIABLE = "SHELLHAND_SHELL"

# The command is read from a file, so it has no size limit and `pkill -f` can't find itself in it. The
# variables are saved both after it and on exit, for it may set its own trap or call `exit`. This is all one
# line, so that bash's messages have the command's own line numbers.
_SCRIPT = (
    f"unset {SCRIPT_VARIABLE}; "
    '_shellhand_save() {{ command -p env -0 PWD="$PWD" >| {variables}; }}; '
    "trap '{{ _shellhand_save || :; }} 2>/dev/null' EXIT; "
    "_shellhand_end() {{ _shellhand_save || :; _shellhand_save() {{ :; }}; exit $1; }}; "
    "IFS= read -rd '' _shellhand_command < {command} || :; "
)
_END = "{ _shellhand_end $?; } 2>/dev/null"
_RUN = f'eval "$_shellhand_command"; {_END}'
_RUN_WATCHED = f"""eval "$_shellhand_command"$'\\n''{_END}'; {_END}"""  # `eval` itself would hide the last codes.

_NOBODY_IS_TYPING = {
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
_QUIET_SECONDS = 1
_NOT_CARRIED_OVER = ("_", "SHLVL", "SSH_CLIENT", "SSH_CONNECTION", TASK_VARIABLE)


def run(
    state: State, thread: str, task: str, action: str, command: str, timeout: float, is_read_only: bool = False
) -> dict[str, Any]:
    """Starts the command unless it has been started before, and waits for its result either way."""
    supervisor = None
    with state.locked():
        if state.is_stopped(task) and not state.find(action):
            return {"ending": "stopped"}
        if state.take_receipt(action):
            supervisor = Supervisor(Command(state, thread, task, action, command, timeout, is_read_only).supervise)
            state.write(f"{action}/supervisor", supervisor.identity)
            supervisor.wait(5)  # Until bash is there for a stop to find.
    if supervisor:
        supervisor.wait(timeout + 1)
    return _await_result(state, action)


def latest_output(state: State, action: str) -> dict[str, Any]:
    return {"text": state.read(f"{action}/latest") or ""}


def _await_result(state: State, action: str) -> dict[str, Any]:
    while True:
        identity = state.read(f"{action}/supervisor")
        running = identity and processes.find(identity)
        result: dict[str, Any] | None = state.read(f"{action}/result")
        if result or not running:
            return result or {"ending": "unknown"}
        if running.state == "T":  # The command has frozen it, and with it the timeout.
            processes.send(running.pid, signal.SIGCONT)
        time.sleep(0.02)


class Command:
    def __init__(
        self, state: State, thread: str, task: str, action: str, text: str, timeout: float, is_read_only: bool
    ) -> None:
        self._state, self._thread, self._task, self._action = state, thread, task, action
        self._text, self._timeout, self._only_looks = text, timeout, is_read_only
        self._output = Output(state, action)
        self._statuses: dict[int, int] = {}

    def supervise(self, report: Callable[[], None]) -> None:
        self._pipe, writer = os.pipe()
        self._wakeups = _wake_on_sigchld()
        self._sources = [self._pipe, self._wakeups]
        scratch, began = self._state.scratch_file, ownership.now()
        with scratch() as text, scratch() as variables, scratch() as notes:
            before = self._state.read(self._thread) or {**os.environ, **_NOBODY_IS_TYPING}
            try:
                _write_whole(text, self._text.encode())
                shell = self._start_bash(before, self._script(text, variables, notes), writer)
            except OSError as error:
                result = {"ending": "exited", "status": 126, "head": f"bash could not start: {error}\n"}
                self._state.write(f"{self._action}/result", result)
                return
            os.close(writer)
            report()
            result = self._await_bash(shell.pid)
            if not self._carry_over(before, variables.read()):
                result["stays_in"] = threads.folder_of(self._state, self._thread)
            result["pipelines"] = pipelines.failed(notes.read())
        if not self._only_looks:
            ownership.note_step(self._state, self._thread, began, as_root="sudo" in self._text)
        self._state.write(f"{self._action}/result", result)
        report()
        # Background jobs still hold the pipe. They would block or die if nobody read it.
        while self._reap():
            self._pump(None)

    def _script(self, text: IO[bytes], variables: IO[bytes], notes: IO[bytes]) -> str:
        start = _SCRIPT.format(command=_path_of(text), variables=_path_of(variables))
        if pipelines.can_watch(self._text):
            return f"{start}{pipelines.watch(_path_of(notes))} {_RUN_WATCHED}"
        return start + _RUN

    def _start_bash(self, environment: dict[str, str], script: str, output: int) -> subprocess.Popen[bytes]:
        folder = threads.folder_of(self._state, self._thread)
        if gone := threads.gone_folder(self._state, self._thread):
            self._output.add(f"[{gone} is gone, so this ran in {folder}]\n".encode(errors="replace"))
        return subprocess.Popen(
            ["bash", "--norc", "-c", f'eval "${SCRIPT_VARIABLE}"'],  # Under sshd it would read .bashrc again.
            executable=shutil.which("bash"),  # The thread may have changed its own PATH.
            env={**environment, **self._state.passed_in, SCRIPT_VARIABLE: script, TASK_VARIABLE: self._task},
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def _await_bash(self, shell: int) -> dict[str, Any]:
        deadline = time.monotonic() + self._timeout
        while self._reap() and shell not in self._statuses and time.monotonic() < deadline:
            if not self._pump(min(deadline - time.monotonic(), _QUIET_SECONDS)):
                self._end_keyboard_readers()
            self._output.publish()
        result: dict[str, Any]
        if shell not in self._statuses:
            result = {"ending": "timed_out", "survivors": self._kill_tree()}
        elif self._state.is_stopped(self._task):
            result = {"ending": "stopped"}
        else:
            status = self._statuses[shell]
            code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
            result = {"ending": "exited", "status": code}
        self._pump(0)  # One read empties the pipe of all that bash wrote.
        return {**result, **self._output.excerpt()}

    def _end_keyboard_readers(self) -> None:
        """With nothing on stdin, vim and its like read keys from stderr instead, and would wait for ever."""
        for process in self._tree(processes.Table()):
            with suppress(OSError):
                if os.path.samestat(os.stat(f"/proc/{process.pid}/fd/0"), os.fstat(self._pipe)):
                    self._output.add(f"\n[{process.name} needs a terminal, so it was ended. Use keys.]\n".encode())
                    processes.send(process.pid, signal.SIGTERM)

    def _tree(self, table: processes.Table) -> list[processes.Process]:
        return table.trees(process for process in table.all if process.parent == os.getpid())

    def _kill_tree(self) -> list[str]:
        """Returns what would not die."""
        deadline = time.monotonic() + 2
        while self._reap():
            table = processes.Table()
            tree = self._tree(table)
            if time.monotonic() > deadline:
                return [describe(process) for process in tree]
            table.kill(tree)
            self._pump(0.005)
        return []

    def _pump(self, timeout: float | None) -> bool:
        """Waits for output, or for a child to end. False if neither came."""
        ready, _, _ = select.select(self._sources, [], [], timeout and max(timeout, 0))
        if self._wakeups in ready:
            os.read(self._wakeups, 4096)
        if self._pipe in ready:
            data = os.read(self._pipe, 2**20)
            if data:
                self._output.add(data)
            else:
                self._sources.remove(self._pipe)
        return bool(ready)

    def _reap(self) -> bool:
        """Whether any process is left."""
        with suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    return True
                self._statuses.setdefault(pid, status)
        return False

    def _carry_over(self, before: dict[str, str], saved: bytes) -> bool:
        """False if bash saved nothing, as when it was killed or replaced."""
        if not saved.endswith(b"\0"):
            return False
        pairs = (os.fsdecode(entry).partition("=") for entry in saved[:-1].split(b"\0"))
        after = {name: value for name, _, value in pairs}
        threads.save(self._state, self._thread, self._carried(before), self._carried(after))
        return True

    def _carried(self, variables: dict[str, str]) -> dict[str, str]:
        left_out = (*_NOT_CARRIED_OVER, *self._state.passed_in)
        return {k: v for k, v in variables.items() if k not in left_out and not k.startswith("_shellhand_")}


def _path_of(file: IO[bytes]) -> str:
    return f"/proc/{os.getpid()}/fd/{file.fileno()}"


def _write_whole(file: IO[bytes], data: bytes) -> None:
    """A full disk may take only a part, and a part of a command must never run."""
    if file.write(data) != len(data):
        raise OSError("there is no room for the command")


def describe(process: processes.Process) -> str:
    line = process.read("cmdline").replace(b"\0", b" ").decode(errors="replace").strip()
    return process.name if not line or SCRIPT_VARIABLE in line else line[:200]


def _wake_on_sigchld() -> int:
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    return reader
