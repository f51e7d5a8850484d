"""Tells a task's processes in the terminal from the processes that others left running there."""

from __future__ import annotations

from . import processes
from .pane import Pane
from .processes import Process
from .state import State

_TYPISTS = "terminal/typists"  # Lists the tasks that have typed since the shell was last at its prompt.


class TerminalProcesses:
    """Records which processes one task has typed into, by their identities."""

    def __init__(self, state: State, task: str) -> None:
        self._state = state
        self._task = task
        saved = state.read(f"{task}/terminal") or {}
        self._earlier: list[str] = saved.get("earlier", [])  # These were running before the task's first keys.
        self._parents: list[str] = saved.get("parents", [])  # New children of these belong to the task.
        self._left: list[str] = saved.get("left", [])  # The task had these running when another began to type.
        self.shells: list[str] = saved.get("shells", [])  # The task may have given these shells a command line.
        self.prompts: list[str] = saved.get("prompts", [])  # These other programs took its keys one by one.

    @property
    def has_keyboard(self) -> bool:
        return bool(self._parents)

    def note_typing(self, pane: Pane) -> None:
        """Records who is about to get the task's keys. Call this each time before the task types."""
        table = processes.Table()
        foreground = pane.foreground_group()
        change_typist(self._state, pane, self._task)
        if pane.supervisor not in self._parents:
            already_running = table.trees(table.with_identities([pane.supervisor]))
            self._earlier += [process.identity for process in already_running]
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

    def predates_task(self, process: Process) -> bool:
        return process.identity in self._earlier

    def roots(self, table: processes.Table) -> list[Process]:
        """Returns the processes that the task started. Their descendants belong to the task too."""
        children = table.children(table.with_identities(self._parents))
        new_children = [child for child in children if not self.predates_task(child)]
        return table.with_identities(self._left) + new_children

    def hand_over(self) -> None:
        """Keeps what the task has running now. Processes that start later belong to someone else."""
        self._save(left=[process.identity for process in self.roots(processes.Table())])

    def _save(self, **identities: list[str]) -> None:
        self._state.write(f"{self._task}/terminal", {name: sorted(set(ids)) for name, ids in identities.items()})


def change_typist(state: State, pane: Pane, task: str | None) -> None:
    """Records who is typing: a task, or with None a person.

    Typing at the prompt takes the keyboard from other tasks. Typing into another task's program does not.
    """
    previous = state.read(_TYPISTS) or []
    typists = [typist for typist in previous if typist != task and state.find(typist)]
    if typists and pane.at_prompt():
        for typist in typists:
            TerminalProcesses(state, typist).hand_over()
        typists = []
    if task:
        typists.append(task)
    state.write(_TYPISTS, typists)


def has_typists(state: State) -> bool:
    return bool(state.read(_TYPISTS))
