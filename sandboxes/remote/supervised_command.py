"""Runs one bash command as its supervisor: collects its output, enforces its timeout and stores its result."""

from __future__ import annotations

import os
import select
import signal
import time
from contextlib import closing, suppress
from functools import lru_cache, partial

from . import job_numbers, ownership, processes, supervisor, threads, wire
from .bash import SCRIPT_VARIABLE, TASK_VARIABLE
from .bash_ahead import BASH_AHEAD, setting_for
from .carry_over import CarryOver
from .clock import Clock
from .messages import CommandResult, RunRequest
from .output import Output
from .state import State

_QUIET_SECONDS = 1  # After this long without output, look for a program that is waiting for keys.
_KILL_TIMEOUT_SECONDS = 2
_MAX_DESCRIPTION_CHARACTERS = 200
_CANNOT_START = 126


class SupervisedCommand:
    def __init__(self, state: State, request: RunRequest, start: threads.Start) -> None:
        self._state = state
        self._request = request
        self._start = start
        self._output = Output(state, request.action)
        self._failure: OSError | None = None
        self._wait_status: int | None = None
        self._clock = Clock(state, request.action)
        self._next_try_as_job = 0.0

    def start(self) -> None:
        """Makes this process the command's supervisor, and hands the command to bash."""
        request = self._request
        supervisor.take_on(self._state, request.action)
        self._sigchld_pipe = _sigchld_pipe()
        self._began = ownership.now()
        if self._start.gone_folder:
            notice = f"[{self._start.gone_folder} is gone, so this ran in {self._start.folder}]\n"
            self._output.add(notice.encode(errors="replace"))
        try:
            self._bash = BASH_AHEAD.take(self._state, setting_for(self._start, request.task, request.command))
            self._bash.run(request.command)
        except OSError as error:
            self._failure = error

    def finish(self) -> CommandResult:
        """Waits for the result, and stores it."""
        if self._failure:
            self._state.is_worker_spent = True
            return self._store(CommandResult("exited", _CANNOT_START, f"bash could not start: {self._failure}\n"))
        self._output_pipe = self._bash.output.fileno()
        self._open_pipes = [self._output_pipe, self._sigchld_pipe]
        if number := self._await_bash(may_become_job=True):
            self._state.is_worker_spent = True
            self._state.afterwards = self._finish_job
            return self._store(self._with_output(CommandResult("went_on", job=number)))
        with closing(self._bash):
            result = self._save_shell(self._collect_result())
            result = self._store(result._replace(pipelines=self._bash.failed_pipelines()))
        if not self._try_to_resign():
            self._state.is_worker_spent = True
            self._state.afterwards = self._outlast_background_jobs
        elif result.ending != "stopped":
            self._state.afterwards = partial(BASH_AHEAD.prepare, self._state, self._request)
        return result

    def _finish_job(self) -> None:
        """The thread has gone on without it, so its folder and variables are not kept."""
        with closing(self._bash):
            self._await_bash(may_become_job=False)
            result = self._collect_result()
        self._output.publish_for_job()
        self._state.write(f"{self._request.action}/job-result", wire.encode(result._replace(head="", cut=None)))
        if not self._try_to_resign():
            self._outlast_background_jobs()

    def _collect_result(self) -> CommandResult:
        request = self._request
        if self._wait_status is None:
            result = CommandResult("timed_out", survivors=self._kill_descendants())
        elif self._state.is_stopped(request.task) or self._was_killed():
            result = CommandResult("stopped")
        else:
            result = CommandResult("exited", status=_exit_code(self._wait_status))
        if not request.is_read_only:
            ownership.note_step(self._state, request.thread, self._began, as_root="sudo" in request.command)
        self._read_output(timeout=0)  # One read empties the pipe of all that bash wrote.
        return self._with_output(result)

    def _was_killed(self) -> bool:
        return bool(self._wait_status) and self._state.find(f"{self._request.action}/killed") is not None

    def _with_output(self, result: CommandResult) -> CommandResult:
        head, cut = self._output.excerpt()
        return result._replace(head=head, cut=cut)

    def _store(self, result: CommandResult) -> CommandResult:
        self._state.write(f"{self._request.action}/result", wire.encode(result))
        return result

    def _try_to_resign(self) -> bool:
        if self._reap_children():
            return False
        try:
            supervisor.resign(self._state, self._request.action)
        except OSError:  # The disk may have turned read-only.
            return False
        self._bash.output.close()
        return True

    def _outlast_background_jobs(self) -> None:
        """They still hold the pipe, and would block or die if nobody read it."""
        while self._reap_children():
            self._read_output(timeout=None)

    def _await_bash(self, may_become_job: bool) -> int | None:
        """Returns when bash ends or its time is up, or else with the number of the job that it has become."""
        while True:
            if may_become_job and self._is_due_as_job() and (number := self._become_job()):
                return number
            seconds_left = self._clock.seconds_until(self._request.timeout or float("inf"))
            if not self._reap_children() or self._wait_status is not None or not seconds_left:
                return None
            if not self._read_output(timeout=min(seconds_left, _QUIET_SECONDS)):
                self._end_keyboard_readers()
            self._output.publish()

    def _is_due_as_job(self) -> bool:
        request = self._request
        seconds = self._clock.seconds_in_all
        if request.job_after is None or (request.job_after and (seconds < _QUIET_SECONDS or self._has_bash_ended())):
            return False
        return (
            not self._clock.seconds_until(request.job_after) or self._state.find(f"{request.action}.hurry") is not None
        )

    def _has_bash_ended(self) -> bool:
        self._reap_children()
        return self._wait_status is not None

    def _become_job(self) -> int | None:
        """With too many jobs, the step goes on waiting. It must not be killed for that."""
        if time.monotonic() < self._next_try_as_job:
            return None
        self._next_try_as_job = time.monotonic() + _QUIET_SECONDS
        request = self._request
        if self._state.is_stopped(request.task):  # That stop holds the lock, and waits for this process.
            return None
        with suppress(OSError), self._state.locked():
            if job_numbers.has_room(self._state):
                self._output.go_on_as_job()
                identity = processes.identity_of(os.getpid())
                record = job_numbers.Record(request.task, request.command, identity, request.action)
                return job_numbers.assign(self._state, record)
        return None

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
                if pid == self._bash.process.pid and self._wait_status is None:
                    self._wait_status = status
                    self._bash.process.returncode = status  # Or Popen would wait for the next child with that pid.
        return False

    def _save_shell(self, result: CommandResult) -> CommandResult:
        """Keeps the shell for the thread's next command, and adds to the result how that went."""
        thread = self._request.thread
        before = self._start.shell
        remarks = self._start.remarks
        records = self._bash.reported_shell()
        if records is not None:
            carried = CarryOver(before, withheld={TASK_VARIABLE, *self._state.fixed_variables})
            carried.shell.definitions.functions.update(before.definitions.unused_by(self._request.command))
            carried.take(records)
            keeps_shell = carried.shell == before and not remarks  # A remark may be about a file that needs mending.
            with suppress(OSError):
                if not keeps_shell:
                    threads.save_shell(self._state, thread, before, carried.shell)
                return result._replace(remarks=remarks + carried.remarks, keeps_shell=keeps_shell)
        return result._replace(remarks=remarks, stays_in=threads.folder_of(self._state, thread))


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
