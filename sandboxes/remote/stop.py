"""Ends every process that a task started, and checks that they are gone."""

from __future__ import annotations

import signal
import time
from contextlib import suppress
from typing import Any, Sequence

from . import processes
from .commands import TASK_VARIABLE, describe
from .pane import Closed, Pane
from .state import State
from .terminal import Footprint

_PATIENCE_SECONDS = 2
_PROMPT_SECONDS = 0.3


def stop(state: State, task: str) -> dict[str, Any]:
    with state.locked():
        # Kept on the host, so that a stop which is asked for again still says what it ended.
        ended: dict[str, str] = state.read(f"{task}/stopped") or {}
        state.write(f"{task}/stopped", ended)
        footprint = Footprint(state, task)
        pane = _interrupt_shell(state, footprint)
        survivors = _kill_all(state, task, footprint, ended)
        if pane and not _back_to_prompt(pane, footprint):
            survivors = _kill_all(state, task, footprint, ended, and_also=footprint.shells)
        state.write(f"{task}/stopped", ended)
    return {"ended": list(ended.values()), "survivors": survivors}


def _kill_all(
    state: State, task: str, footprint: Footprint, ended: dict[str, str], and_also: Sequence[str] = ()
) -> list[str]:
    """Adds to `ended`, and returns what would not die."""
    identities = state.read_all(f"{task}/*/supervisor")
    # The mark finds a command's processes even after it has killed its supervisor.
    mark = f"{TASK_VARIABLE}={task}\0".encode()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        table = processes.Table()
        supervisors = table.having(identities)
        marked = [process for process in table.all if mark in process.read("environ")]
        victims = table.trees([*table.children(supervisors), *marked, *footprint.roots(table)]) + table.having(and_also)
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


def _interrupt_shell(state: State, footprint: Footprint) -> Pane | None:
    """Keeps the terminal's shell from going on with what the task typed. None if it typed nothing there."""
    if not footprint:
        return None
    with suppress(Closed, OSError):
        pane = Pane(state)
        pane.drop_unread_keys()
        shell = processes.look_up(pane.shell_pid)
        if shell and shell.identity in footprint.shells:
            if shell.name == "bash" and not pane.at_prompt():
                processes.send(shell.pid, signal.SIGUSR1)
            return pane
    return None


def _back_to_prompt(pane: Pane, footprint: Footprint) -> bool:
    """False if the shell has to go too: after `exec`, or in a loop with its trap removed."""
    try:
        if pane.await_prompt(_PROMPT_SECONDS):
            pane.leave_full_screen()
            pane.send(b"\x03")
            return True
        leader = processes.look_up(pane.foreground_group())
    except (Closed, OSError):
        return True
    return bool(leader and leader.pid != pane.shell_pid and footprint.predates(leader))
