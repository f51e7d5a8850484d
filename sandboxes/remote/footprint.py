"""Tells a task's processes in the terminal from those that others left running there."""

from __future__ import annotations

from . import processes
from .pane import Pane
from .processes import Process
from .state import State

_TYPISTS = "terminal/typists"  # The tasks that have typed since the shell was last at its prompt.


class Footprint:
    def __init__(self, state: State, task: str) -> None:
        self._state, self._task = state, task
        saved = state.read(f"{task}/terminal") or {}
        self._earlier: list[str] = saved.get("earlier", [])  # There before the task's first keys.
        self._parents: list[str] = saved.get("parents", [])  # New children of these are the task's.
        self._left: list[str] = saved.get("left", [])  # What it had running when another task began to type.
        self.shells: list[str] = saved.get("shells", [])  # Shells that it may have given a command line.
        self.prompts: list[str] = saved.get("prompts", [])  # Other programs that took its keys one by one.

    @property
    def has_keyboard(self) -> bool:
        return bool(self._parents)

    def extend(self, pane: Pane) -> None:
        """Before each time that the task types."""
        table, foreground = processes.Table(), pane.foreground_group()
        change_typist(self._state, pane, self._task)
        if pane.supervisor not in self._parents:
            self._earlier += [process.identity for process in table.trees(table.having([pane.supervisor]))]
            self._parents.append(pane.supervisor)
        for process in table.all:
            if process.pid == pane.shell_pid or (process.pid == foreground and pane.at_prompt()):
                self.shells.append(process.identity)
            elif process.pid == foreground and pane.is_raw():
                self.prompts.append(process.identity)
            if process.pid == pane.shell_pid or process.group == foreground:
                self._parents.append(process.identity)
        self._save(
            earlier=self._earlier, parents=self._parents, left=self._left, shells=self.shells, prompts=self.prompts
        )

    def predates(self, process: Process) -> bool:
        return process.identity in self._earlier

    def roots(self, table: processes.Table) -> list[Process]:
        children = table.children(table.having(self._parents))
        return [*table.having(self._left), *(child for child in children if not self.predates(child))]

    def hand_over(self) -> None:
        """From here on, new processes are someone else's."""
        self._save(left=[process.identity for process in self.roots(processes.Table())])

    def _save(self, **identities: list[str]) -> None:
        self._state.write(f"{self._task}/terminal", {name: sorted(set(ids)) for name, ids in identities.items()})


def change_typist(state: State, pane: Pane, task: str | None) -> None:
    """Typing into another task's program takes nothing from that task. Typing at the prompt does."""
    others = [typist for typist in state.read(_TYPISTS) or [] if typist != task and state.find(typist)]
    if others and pane.at_prompt():
        for typist in others:
            Footprint(state, typist).hand_over()
        others = []
    state.write(_TYPISTS, [*others, task] if task else others)


def has_typists(state: State) -> bool:
    return bool(state.read(_TYPISTS))
