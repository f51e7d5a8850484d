"""Ends every process that a task started, and checks that they are gone."""

from __future__ import annotations

import signal
import time
from contextlib import suppress
from typing import Sequence

from . import processes
from .bash import TASK_VARIABLE
from .messages import StopReport, StopRequest
from .pane import CTRL_C, Pane, TerminalClosedError
from .processes import Process
from .state import State
from .supervised_command import describe
from .terminal import clear_typed_keys
from .terminal_processes import TerminalProcesses

_KILL_TIMEOUT_SECONDS = 2
_PROMPT_TIMEOUT_SECONDS = 0.3


def stop_task(state: State, request: StopRequest) -> StopReport:
    with state.locked():
        return _TaskStop(state, request.task).carry_out()


class _TaskStop:
    def __init__(self, state: State, task: str) -> None:
        self._state = state
        self._task = task
        self._terminal = TerminalProcesses(state, task)
        # This describes each ended process by its identity. It is stored, so that a repeated stop reports the same.
        self._ended: dict[str, str] = state.read(f"{task}/stopped") or {}

    def carry_out(self) -> StopReport:
        self._save()  # This marks the task as stopped.
        interrupted = self._interrupt_terminal()
        survivors = self._kill_all()
        if interrupted:
            pane, shell = interrupted
            clear_typed_keys(self._state)
            if not _return_to_prompt(pane):
                survivors = self._kill_all(also=[shell.identity])
        self._save()
        return StopReport(ended=list(self._ended.values()), survivors=survivors)

    def _save(self) -> None:
        self._state.write(f"{self._task}/stopped", self._ended)

    def _kill_all(self, also: Sequence[str] = ()) -> list[str]:
        """Kills the task's processes, and the processes with the identities in `also`. Returns the survivors."""
        deadline = time.monotonic() + _KILL_TIMEOUT_SECONDS
        while True:
            table = processes.Table()
            # These are read after the table. A supervisor that is still listed had no other work's children then.
            supervisors = table.with_identities(self._state.read_all(f"{self._task}/*/supervisor"))
            victims = table.with_identities(also) + self._find_processes(table, supervisors)
            if not victims and not supervisors:
                return []
            if time.monotonic() > deadline:
                return self._give_up_on(victims)
            for victim in victims:
                is_bash_ahead = victim.name == processes.OWN_NAME
                if victim.identity not in self._ended and not is_bash_ahead:
                    self._ended[victim.identity] = describe(victim)
            table.kill(victims)
            for supervisor in supervisors:  # A command may have frozen its supervisor.
                processes.send_signal(supervisor.pid, signal.SIGCONT)
            time.sleep(0.002)

    def _find_processes(self, table: processes.Table, supervisors: list[Process]) -> list[Process]:
        # The mark finds a command's processes even after the command has killed its supervisor.
        mark = f"{TASK_VARIABLE}={self._task}\0".encode()
        marked = [process for process in table.all if mark in process.read("environ")]
        return table.trees(table.children(supervisors) + marked + self._terminal.roots(table))

    def _give_up_on(self, victims: list[Process]) -> list[str]:
        """Takes the victims off the list of ended processes, and describes them as survivors."""
        survivors = []
        for victim in victims:
            description = self._ended.pop(victim.identity, None) or describe(victim)
            survivors.append(f"{description} (pid {victim.pid})")
        return survivors or ["a process that keeps changing its pid"]

    def _interrupt_terminal(self) -> tuple[Pane, Process] | None:
        """Interrupts the program that the task typed into. If that is a shell, returns the pane and the shell."""
        if not self._terminal.has_keyboard:
            return None
        with suppress(TerminalClosedError, OSError):
            pane = Pane(self._state)
            pane.drop_unread_keys()
            program = self._find_program_typed_into(pane)
            if not program:
                return None
            if program.identity in self._terminal.shells:
                if program.name == "bash" and not _is_at_own_prompt(pane, program):
                    processes.send_signal(program.pid, signal.SIGUSR1)  # The trap in `bashrc.py` handles this.
                return pane, program
            is_busy_interpreter = program.identity in self._terminal.prompts and not pane.is_raw()
            if is_busy_interpreter:
                self._ended[program.identity] = f"what {program.name} was running"
                processes.send_signal(program.pid, signal.SIGINT)
        return None

    def _find_program_typed_into(self, pane: Pane) -> Process | None:
        """Goes up from the foreground job to the first process that the task did not start."""
        process = pane.foreground_leader() or processes.look_up(pane.shell_pid)
        while process and not self._terminal.predates_task(process) and process.pid != pane.shell_pid:
            process = processes.look_up(process.parent)
        return process


def _is_at_own_prompt(pane: Pane, shell: Process) -> bool:
    return pane.at_prompt() and shell.pid == pane.foreground_group()


def _return_to_prompt(pane: Pane) -> bool:
    """Returns False if the shell must be killed too, as after `exec`, or in a loop with its trap removed."""
    with suppress(TerminalClosedError, OSError):
        if not pane.await_prompt(_PROMPT_TIMEOUT_SECONDS):
            return False
        pane.leave_full_screen()
        pane.send(CTRL_C)
    return True
