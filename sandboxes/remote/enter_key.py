"""Holds back Enter until the risk gate has judged the line that it would submit.

The bot has the keys typed up to Enter, and gets the line. Enter is then pressed only if the line is still the same.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress

from . import bash_line, processes
from .messages import PendingInput, PressEnterRequest, Reader, Screen, TerminalLine, TypeLineReply, TypeLineRequest
from .pane import CTRL_C, CTRL_E, CTRL_U, Pane, TerminalClosedError
from .processes import Process
from .state import State
from .terminal import ECHO_SECONDS, await_login, clear_typed_keys, open_pane, send_for_task, typed_keys

_READER_TIMEOUT_SECONDS = 0.6
_POLL_SECONDS = 0.005
_MAX_PROGRAM_ARGUMENTS = 20
_READ_SYSCALL = {"x86_64": b"0", "aarch64": b"63"}.get(os.uname().machine)


def type_up_to_enter(state: State, request: TypeLineRequest) -> TypeLineReply:
    receipt = f"{request.action}-{request.part}"
    is_first_line = request.part == 0
    await_login(state)
    with suppress(TerminalClosedError), state.locked():
        if not state.is_stopped(request.task) and not state.find(f"{receipt}-enter"):
            pane = open_pane(state) if is_first_line else Pane(state)
            if request.data and state.take_receipt(receipt):
                if not is_first_line:
                    _await_reader(pane)  # Otherwise these keys would be echoed amid the last line's output.
                send_for_task(state, request.task, pane, request.data)
            return TypeLineReply(_read_line(state, pane))
    return TypeLineReply(None)


def press_enter(state: State, request: PressEnterRequest) -> bool:
    """Returns False, with nothing pressed, if the line is no longer the expected line."""
    receipt = f"{request.action}-{request.part}-enter"
    with suppress(TerminalClosedError), state.locked():
        if not state.is_stopped(request.task) and not state.find(receipt):
            pane = Pane(state)
            pending = _read_line(state, pane).pending
            if pending != request.expected:
                return False
            state.take_receipt(receipt)
            before = pane.capture()
            send_for_task(state, request.task, pane, request.key)
            if request.key in (b"\r", b"\n"):
                clear_typed_keys(state)
                if pending.reader == "shell":
                    bash_line.note_submitted(state, pending.text)
                    _await_change(pane, before)
    return True


def discard_line(state: State, _request: None) -> None:
    with suppress(TerminalClosedError), state.locked():
        pane = Pane(state)
        if not pane.at_prompt() and not typed_keys(state):
            return  # A person has dealt with the line, and has started something else.
        before = pane.capture()
        if pane.at_prompt() or pane.is_full_screen():
            pane.send(CTRL_C)
        else:
            pane.send(CTRL_E + CTRL_U)
        clear_typed_keys(state)
        _await_change(pane, before)


def _await_change(pane: Pane, before: Screen) -> None:
    """Until a shell has read a key, it looks just as if it were waiting for the next key."""
    deadline = time.monotonic() + ECHO_SECONDS
    while pane.capture() == before and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def _read_line(state: State, pane: Pane) -> TerminalLine:
    reader, program = _await_reader(pane)
    recipient = program
    if reader == "nobody":  # The line will wait for the shell.
        recipient = processes.look_up(pane.shell_pid) or program
    arguments = os.fsdecode(program.read("cmdline")).split("\0")[:-1]
    pending = PendingInput(
        reader=reader,
        program=arguments[:_MAX_PROGRAM_ARGUMENTS],
        folder=_working_folder(recipient),
        text=typed_keys(state).decode(errors="replace"),
    )
    cursor = pane.cursor_line()
    if program.name == "bash" and pane.at_prompt() and pane.is_in_readline():
        line = bash_line.ask(state, pane)
        if line:
            pending = pending._replace(reader="shell", text=line.command)
            return TerminalLine(pending, cursor, is_unfinished=line.is_unfinished, variables=line.variables)
    return TerminalLine(pending, cursor)


def _await_reader(pane: Pane) -> tuple[Reader, Process]:
    """Waits until the same program is seen twice in a row waiting for input, or until time is up."""
    deadline = time.monotonic() + _READER_TIMEOUT_SECONDS
    last_seen = None
    while True:
        group = pane.foreground_group()
        job = [process for process in processes.Table().all if process.group == group]
        is_late = time.monotonic() > deadline
        reader, program = _find_reader(pane, job, accept_busy=is_late)
        seen = (reader, program.identity)
        if is_late or (reader != "nobody" and seen == last_seen):
            return reader, program
        last_seen = seen
        time.sleep(_POLL_SECONDS)


def _find_reader(pane: Pane, job: list[Process], accept_busy: bool) -> tuple[Reader, Process]:
    """Returns who would get the line: a program that takes `keys`, a program that takes `lines`, or `nobody` yet."""
    program = job[0] if job else processes.look_up(pane.shell_pid)
    if not program:
        raise TerminalClosedError("the shell has exited")
    if pane.is_raw():
        is_ready = accept_busy or all(process.is_sleeping for process in job)
        if is_ready and not pane.has_unread_keys():
            return "keys", program
        return "nobody", program
    for process in job:
        if _is_reading_terminal(process, pane):
            return "lines", process
    return "nobody", program


def _is_reading_terminal(process: Process, pane: Pane) -> bool:
    syscall = process.read("syscall").split()
    if not syscall or syscall[0] != _READ_SYSCALL:
        return False
    descriptor = int(syscall[1], 16)
    try:
        return os.readlink(f"/proc/{process.pid}/fd/{descriptor}") in (pane.tty, "/dev/tty")
    except OSError:
        return False


def _working_folder(process: Process) -> str:
    try:
        return os.readlink(f"/proc/{process.pid}/cwd")
    except OSError:
        return "."
