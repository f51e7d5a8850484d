"""Types into the terminal for a task, and remembers which of its processes that task started."""

from __future__ import annotations

import time
from typing import Any

from . import processes
from .pane import Closed, Pane
from .state import State

_POLL_SECONDS = 0.015
_ECHO_SECONDS = 0.2  # Keys that have changed nothing by then never will.


def keys(state: State, task: str, action: str, data: str, wait: float) -> dict[str, Any]:
    """Sends the keys, which come in hex, unless they may have been sent before. Returns the screen."""
    try:
        with state.locked():
            if state.is_stopped(task):
                return {**Pane(state).capture(), "ending": "stopped"}
            pane = _pane(state)
            before = pane.capture() if data else None
            if data and not state.take_receipt(action):
                return {**pane.capture(), "ending": "interrupted"}
            if data:
                Footprint(state, task).extend(pane)
                pane.send(bytes.fromhex(data))
        return _watch(state, task, pane, before, wait)
    except Closed:
        return {"ending": "stopped" if state.is_stopped(task) else "closed"}


def _pane(state: State) -> Pane:
    try:
        return Pane(state)
    except Closed:
        pass
    try:
        return Pane.open(state)
    except Closed as error:
        raise RuntimeError(f"the terminal could not be opened ({error})") from error


def _watch(state: State, task: str, pane: Pane, before: object, wait: float) -> dict[str, Any]:
    start = time.monotonic()
    last = None
    while True:
        time.sleep(_POLL_SECONDS)
        waited = time.monotonic() - start
        screen = pane.capture() if pane.at_prompt() else None
        if screen and screen == last and (screen != before or waited > _ECHO_SECONDS):
            return {**screen, "ending": "prompt"}
        if waited >= wait or state.is_stopped(task):
            return {**pane.capture(), "ending": "waited"}
        last = screen


class Footprint:
    """Tells a task's processes in the terminal from those that others left running there."""

    def __init__(self, state: State, task: str) -> None:
        self._state, self._name = state, f"{task}/terminal"
        saved = state.read(self._name) or {"earlier": [], "parents": [], "shells": []}
        self._earlier: list[str] = saved["earlier"]  # There before the task's first keys.
        self._parents: list[str] = saved["parents"]  # New children of these are the task's.
        self.shells: list[str] = saved["shells"]  # Terminal shells that had the keyboard when it typed.

    def __bool__(self) -> bool:
        return bool(self._parents)

    def extend(self, pane: Pane) -> None:
        table, foreground = processes.Table(), pane.foreground_group()
        if pane.supervisor not in self._parents:
            self._earlier += [process.identity for process in table.trees(table.having([pane.supervisor]))]
            self._parents.append(pane.supervisor)
        typed_into = [p for p in table.all if p.group == foreground or p.pid == pane.shell_pid]
        self._parents = sorted({*self._parents, *(process.identity for process in typed_into)})
        if foreground == pane.shell_pid and pane.at_prompt():
            self.shells = sorted({*self.shells, *(p.identity for p in typed_into if p.pid == foreground)})
        self._state.write(self._name, {"earlier": self._earlier, "parents": self._parents, "shells": self.shells})

    def predates(self, process: processes.Process) -> bool:
        return process.identity in self._earlier

    def roots(self, table: processes.Table) -> list[processes.Process]:
        children = table.children(table.having(self._parents))
        return [child for child in children if not self.predates(child)]
