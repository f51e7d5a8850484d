"""Ends every process that a task started, and checks that they are gone."""

from __future__ import annotations

import signal
import time
from contextlib import suppress
from typing import Any, Sequence

from . import processes
from .commands import TASK_VARIABLE, describe
from .footprint import Footprint
from .pane import Closed, Pane
from .state import State
from .terminal import TYPED

_PATIENCE_SECONDS = 2
_PROMPT_SECONDS = 0.3


def stop(state: State, task: str) -> dict[str, Any]:
    with state.locked():
        # Kept on the host, so that a stop which is asked for again still says what it ended.
        ended: dict[str, str] = state.read(f"{task}/stopped") or {}
        state.write(f"{task}/stopped", ended)
        footprint = Footprint(state, task)
        pane, shell = _interrupt_typed_work(state, footprint, ended)
        survivors = _kill_all(state, task, footprint, ended)
        if shell:
            state.write(TYPED, "")
        if pane and shell and not _back_to_prompt(pane):
            survivors = _kill_all(state, task, footprint, ended, and_also=[shell])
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
        victims = table.having(and_also) + table.trees([*table.children(supervisors), *marked, *footprint.roots(table)])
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


def _interrupt_typed_work(state: State, footprint: Footprint, ended: dict[str, str]) -> tuple[Pane | None, str | None]:
    """Keeps whatever the task typed into from going on with it. Returns the pane and the shell, if it was one."""
    if not footprint.has_keyboard:
        return None, None
    with suppress(Closed, OSError):
        pane = Pane(state)
        pane.drop_unread_keys()
        holder = pane.leader() or processes.look_up(pane.shell_pid)
        while holder and not footprint.predates(holder) and holder.pid != pane.shell_pid:
            holder = processes.look_up(holder.parent)
        if holder and holder.identity in footprint.shells:
            if holder.name == "bash" and not (pane.at_prompt() and holder.pid == pane.foreground_group()):
                processes.send(holder.pid, signal.SIGUSR1)
            return pane, holder.identity
        if holder and holder.identity in footprint.prompts and not pane.is_raw():  # An interpreter, at work.
            ended[holder.identity] = f"what {holder.name} was running"
            processes.send(holder.pid, signal.SIGINT)
    return None, None


def _back_to_prompt(pane: Pane) -> bool:
    """False if the shell has to go too: after `exec`, or in a loop with its trap removed."""
    with suppress(Closed, OSError):
        if not pane.await_prompt(_PROMPT_SECONDS):
            return False
        pane.leave_full_screen()
        pane.send(b"\x03")
    return True
