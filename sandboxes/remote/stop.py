"""Ends every process that a task started, and checks that they are gone."""

from __future__ import annotations

import signal
import time
from contextlib import contextmanager, suppress
from typing import Any, Iterator

from . import processes
from .commands import TASK_VARIABLE, describe
from .pane import Closed, Pane
from .state import State
from .terminal import Footprint

_PATIENCE_SECONDS = 2
_PROMPT_SECONDS = 0.25


def stop(state: State, task: str) -> dict[str, Any]:
    with state.locked():
        # Kept on the host, so that a stop which is asked for again still says what it ended.
        ended: dict[str, str] = state.read(f"{task}/stopped") or {}
        state.write(f"{task}/stopped", ended)
        footprint = Footprint(state, task)
        with _terminal_calmed(state, footprint, ended):
            survivors = _kill_all(state, task, footprint, ended)
        state.write(f"{task}/stopped", ended)
    return {"ended": list(ended.values()), "survivors": survivors}


def _kill_all(state: State, task: str, footprint: Footprint, ended: dict[str, str]) -> list[str]:
    """Adds to `ended`, and returns what would not die."""
    identities = state.read_all(f"{task}/*/supervisor")
    # The mark finds a command's processes even after it has killed its supervisor.
    mark = f"{TASK_VARIABLE}={task}\0".encode()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        table = processes.Table()
        supervisors = table.having(identities)
        marked = [process for process in table.all if mark in process.read("environ")]
        victims = table.trees([*table.children(supervisors), *marked, *footprint.roots(table)])
        if not victims and not supervisors:
            return []
        if time.monotonic() > deadline:
            survivors = [f"{ended.pop(v.identity, None) or describe(v)} (pid {v.pid})" for v in victims]
            return survivors or ["a process that keeps changing its pid"]
        ended.update({v.identity: describe(v) for v in victims if v.identity not in ended})
        table.kill(victims)
        for supervisor in supervisors:
            processes.send(supervisor.pid, signal.SIGCONT)
        time.sleep(0.002)


@contextmanager
def _terminal_calmed(state: State, footprint: Footprint, ended: dict[str, str]) -> Iterator[None]:
    """Keeps the terminal's shell from going on with what the task typed, and leaves it at an empty prompt."""
    pane = shell = None
    if footprint:
        with suppress(Closed, OSError):
            pane = Pane(state)
            pane.drop_unread_keys()
            shell = processes.look_up(pane.shell_pid)
            if shell and shell.identity not in footprint.shells:
                shell = None  # It is busy with someone else's command line.
            if shell and not pane.at_prompt():
                processes.send(shell.pid, signal.SIGUSR1)
    yield
    if not (pane and shell):
        return
    with suppress(Closed, OSError):
        if pane.await_prompt(_PROMPT_SECONDS):
            pane.leave_full_screen()
            pane.send(b"\x03")
        elif pane.foreground_group() == shell.pid:  # After `exec`, or with its trap removed.
            ended[shell.identity] = describe(shell)
            table = processes.Table()
            table.kill([shell, *table.trees(footprint.roots(table))])
            while processes.find(shell.identity):
                time.sleep(0.002)
