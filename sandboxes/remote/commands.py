"""Starts a command at most once, and waits for its result."""

from __future__ import annotations

import signal
import time

from . import job_numbers, processes, threads, wire
from .messages import ActionRequest, CommandResult, RunRequest
from .state import State
from .supervised_command import SupervisedCommand

_POLL_SECONDS = 0.02


def run(state: State, request: RunRequest) -> CommandResult:
    """Starts the command unless it has been started before, and waits for its result either way."""
    start = threads.start_of(state, request.thread)  # This may wait for a slow login, which must not hold up a stop.
    command = SupervisedCommand(state, request, start)
    with state.locked():  # The lock is kept until bash is there for a stop to find.
        is_first_request = not state.find(request.action)
        if is_first_request:
            if state.is_stopped(request.task):
                return CommandResult("stopped")
            if request.assumed_shell not in (None, start.stamp):
                return CommandResult("shell_changed")
            if request.job_after == 0 and not job_numbers.has_room(state):
                return CommandResult("too_many_jobs")
            state.take_receipt(request.action)
            command.start()
    return command.finish() if is_first_request else _await_result(state, request.action)


def latest_output(state: State, request: ActionRequest) -> str:
    return state.read(f"{request.action}/latest") or ""


def has_receipt(state: State, request: ActionRequest) -> bool:
    # An action that types keys takes a receipt for each line, with a suffix.
    return bool(state.names(request.action) or state.names(f"{request.action}-*"))


def read_result(state: State, action: str) -> CommandResult | None:
    stored = state.read(f"{action}/result")
    return wire.decode(CommandResult, stored) if stored else None


def _await_result(state: State, action: str) -> CommandResult:
    processes.die_with_parent(True)  # Nobody else wants this wait.
    while True:
        # Look for the supervisor first: it may store the result and resign between the two reads.
        identity = state.read(f"{action}/supervisor")
        supervisor = processes.find(identity) if identity else None
        result = read_result(state, action)
        if result:
            return result
        if not supervisor:
            return CommandResult("unknown")
        if supervisor.is_frozen:  # The command has frozen its supervisor, which enforces the timeout.
            processes.send_signal(supervisor.pid, signal.SIGCONT)
        time.sleep(_POLL_SECONDS)
