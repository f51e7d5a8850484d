"""Holding back Enter: type up to it, report the line that it would submit, and press it only if that still holds."""

from __future__ import annotations

import os
import subprocess
import time
from contextlib import suppress
from typing import Any

from . import processes
from .pane import LINE_FILE, SHOW_LINE, Closed, Pane
from .processes import Process
from .state import State
from .terminal import TYPED, open_pane, send

_SETTLE_SECONDS = 0.6
_ANSWER_SECONDS = 1
_ECHO_SECONDS = 0.2
_READ_CALL = {"x86_64": b"0", "aarch64": b"63"}.get(os.uname().machine)
_UNFINISHED = "terminal/unfinished"


def type_up_to_enter(state: State, task: str, action: str, part: int, data: str) -> dict[str, Any]:
    """There is no line if its Enter has been pressed already, or never will be."""
    with suppress(Closed), state.locked():
        if not state.is_stopped(task) and not state.find(f"{action}-{part}-enter"):
            pane = Pane(state) if part else open_pane(state)
            if data and state.take_receipt(f"{action}-{part}"):
                if part:  # So that these keys follow the last line's output, and don't fall into it.
                    _settle(pane)
                send(state, task, pane, bytes.fromhex(data))
            return {"line": _read(state, pane)}
    return {"line": None}


def press_enter(state: State, task: str, action: str, part: int, key: str, line: dict[str, Any]) -> dict[str, Any]:
    with suppress(Closed), state.locked():
        if not state.is_stopped(task) and not state.find(f"{action}-{part}-enter"):
            pane = Pane(state)
            now = _read(state, pane)
            if any(now[name] != line[name] for name in ("reader", "program", "text", "folder")):
                return {"pressed": False}
            state.take_receipt(f"{action}-{part}-enter")
            before = pane.capture()
            send(state, task, pane, bytes.fromhex(key))
            if key in ("0d", "0a"):
                state.write(TYPED, "")
                if now["reader"] == "shell":
                    state.write(_UNFINISHED, [_last_answer(state)[0], now["text"] + "\n"])
                    _await_change(pane, before)
    return {"pressed": True}


def discard_line(state: State) -> dict[str, Any]:
    with suppress(Closed), state.locked():
        pane = Pane(state)
        if not pane.at_prompt() and not state.read(TYPED):  # A person has dealt with it, and started something else.
            return {}
        before = pane.capture()
        pane.send(b"\x03" if pane.at_prompt() or pane.is_full_screen() else b"\x05\x15")
        state.write(TYPED, "")
        _await_change(pane, before)
    return {}


def _await_change(pane: Pane, before: object) -> None:
    """Until it has read the key, a shell looks just as if it were waiting for the next."""
    deadline = time.monotonic() + _ECHO_SECONDS
    while pane.capture() == before and time.monotonic() < deadline:
        time.sleep(0.005)


def _read(state: State, pane: Pane) -> dict[str, Any]:
    reader, program = _settle(pane)
    line = {
        "reader": reader,
        "program": os.fsdecode(program.read("cmdline")).split("\0")[:-1][:20],
        "folder": _folder(program if reader != "nobody" else processes.look_up(pane.shell_pid) or program),
        "text": bytes.fromhex(state.read(TYPED) or "").decode(errors="replace"),
        **pane.cursor_line(),
    }
    if program.name == "bash" and pane.at_prompt() and pane.is_in_readline():
        line.update(_ask_bash(state, pane))
    return line


def _settle(pane: Pane) -> tuple[str, Process]:
    """Who would get the line: a program that takes `keys`, one that takes `lines`, or `nobody` yet."""
    deadline, last = time.monotonic() + _SETTLE_SECONDS, None
    while True:
        group = pane.foreground_group()
        job = [process for process in processes.Table().all if process.group == group]
        is_late = time.monotonic() > deadline
        reader, program = "nobody", job[0] if job else processes.look_up(pane.shell_pid)
        if not program:
            raise Closed("the shell has exited")
        if pane.is_raw():
            if not pane.has_unread_keys() and (is_late or all(process.state == "S" for process in job)):
                reader = "keys"
        else:
            waiting = [process for process in job if _waits_for_a_line(process, pane)]
            reader, program = ("lines", waiting[0]) if waiting else (reader, program)
        if is_late or (reader != "nobody" and last == (reader, program.identity)):
            return reader, program
        last = (reader, program.identity)
        time.sleep(0.005)


def _waits_for_a_line(process: Process, pane: Pane) -> bool:
    call = process.read("syscall").split()
    with suppress(OSError):
        if call[:1] == [_READ_CALL]:
            return os.readlink(f"/proc/{process.pid}/fd/{int(call[1], 16)}") in (pane.tty, "/dev/tty")
    return False


def _folder(process: Process) -> str:
    try:
        return os.readlink(f"/proc/{process.pid}/cwd")
    except OSError:
        return "."


def _ask_bash(state: State, pane: Pane) -> dict[str, Any]:
    """The line as its editor holds it, after any history, completion and editing. Empty if it doesn't say."""
    state.in_memory(LINE_FILE).write_bytes(b"")
    may_be_searching = set(b"\x12\x13") & set(bytes.fromhex(state.read(TYPED) or ""))
    pane.send(b"\x05" + SHOW_LINE if may_be_searching else SHOW_LINE)  # A history search would swallow the key.
    deadline = time.monotonic() + _ANSWER_SECONDS
    while len(_last_answer(state)) != 3:
        if time.monotonic() > deadline:
            return {}
        time.sleep(0.002)
    pane.await_prompt(_ANSWER_SECONDS)
    prompt, text, _ = _last_answer(state)
    # If no new prompt has come since the last Enter, bash is still waiting for the rest of that command.
    earlier_prompt, earlier = state.read(_UNFINISHED) or (None, "")
    whole = earlier + text if prompt == earlier_prompt else text
    is_unfinished = "\n" not in text and _is_unfinished(whole)
    return {"reader": "shell", "text": whole, "is_unfinished": is_unfinished, "variables": _take_variables(state)}


def _take_variables(state: State) -> dict[str, str] | None:
    """The file is not left there, since it holds the channel's `env`."""
    file = state.in_memory(f"{LINE_FILE}.variables")
    with suppress(FileNotFoundError):  # A terminal that is older than this function writes none.
        pairs = [entry.partition("=") for entry in file.read_bytes().decode(errors="replace").split("\0")[:-1]]
        file.unlink()
        return {name: value for name, _, value in pairs}
    return None


def _last_answer(state: State) -> list[str]:
    return state.in_memory(LINE_FILE).read_bytes().decode(errors="replace").split("\0")


def _is_unfinished(text: str) -> bool:
    checked = subprocess.run(
        ["bash", "--norc", "-n"], input=f"{text}\n".encode(), capture_output=True, env={"PATH": os.environ["PATH"]}
    )
    complaint = checked.stderr.partition(b"\n")[0]
    signs = (b"unexpected end of file", b"unexpected EOF while", b"delimited by end-of-file")
    return b"near unexpected token" not in checked.stderr and any(sign in complaint for sign in signs)
