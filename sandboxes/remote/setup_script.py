"""Runs the channel's set-up script once."""

from __future__ import annotations

from . import commands, processes
from .messages import CommandResult, RunRequest, SetupRequest, StopReport, StopRequest
from .state import State
from .stop import stop_task

_TASK = "setup"
_ACTION = "setup/run"
_THREAD = "setup/variables"


def run(state: State, request: SetupRequest) -> CommandResult:
    """Runs the script unless it has succeeded before. A caller that comes meanwhile waits for the same run."""
    with state.locked():
        if not _has_succeeded_or_is_running(state):
            forget(state)
    return commands.run(state, RunRequest(_THREAD, _TASK, _ACTION, f"set -e; {request.script}", request.timeout))


def stop(state: State, _request: None) -> StopReport:
    """Leaves a finished script alone, so that the programs that it started go on."""
    if commands.read_result(state, _ACTION):
        return StopReport()
    return stop_task(state, StopRequest(_TASK))


def forget(state: State) -> None:
    """Makes the script run again on the next request."""
    state.forget(_TASK)


def _has_succeeded_or_is_running(state: State) -> bool:
    result = commands.read_result(state, _ACTION)
    if result:
        return result.status == 0
    supervisor = state.read(f"{_ACTION}/supervisor")
    return bool(supervisor and processes.find(supervisor))
