"""Types into the terminal for a task, and keeps track of what is on the current line."""

from __future__ import annotations

import re
import time
from contextlib import suppress

from . import login, processes, undo_record
from .messages import AttachReply, KeysReply, KeysRequest, PersonTypesRequest, Screen
from .pane import SUPERVISOR, Pane, TerminalClosedError
from .state import State
from .terminal_processes import TerminalProcesses, change_typist, has_typists

ECHO_SECONDS = 0.2  # Keys that have not changed the screen by then never will.

_TYPED = "terminal/typed"  # Holds the keys since the last Enter, in hex.
_REPLACED = "terminal/replaced"  # True if a new terminal has replaced an old one, and no task has been told yet.
_UNKNOWN_KEYS = b"\0"  # Stands for a part of the line that is not known.
_MAX_TYPED_BYTES = 4000
_AFTER_CTRL_C_OR_Z = re.compile(rb"(?<=[\x03\x1a])(?=.)", re.DOTALL)
_POLL_SECONDS = 0.015


def press_keys(state: State, request: KeysRequest) -> KeysReply:
    """Sends the keys, unless they may have been sent before. Returns the screen."""
    await_login(state)
    try:
        with state.locked():
            if state.is_stopped(request.task):
                return KeysReply("stopped", Pane(state).capture())
            # If this action has already submitted a line, that may have been `exit`. Don't open a new terminal then.
            has_submitted = state.find(f"{request.action}-0-enter")
            pane = Pane(state) if has_submitted else open_pane(state)
            before = None
            if request.data:
                before = pane.capture()
                if not state.take_receipt(request.action):
                    return KeysReply("interrupted", pane.capture())
                send_for_task(state, request.task, pane, request.data)
            is_new = bool(state.read(_REPLACED))
            if is_new:
                state.write(_REPLACED, False)
        return _await_screen(state, request, pane, before)._replace(is_new=is_new)
    except TerminalClosedError:
        return KeysReply("stopped" if state.is_stopped(request.task) else "closed")


def prepare_attach(state: State, _request: None) -> AttachReply:
    await_login(state)
    with state.locked():
        socket = open_pane(state).prepare_for_viewers()
        return AttachReply(socket, is_new=bool(state.read(_REPLACED)))


def note_person_typing(state: State, request: PersonTypesRequest) -> None:
    """No task may stop what a person starts, and what a person leaves on the line is not known."""
    with suppress(TerminalClosedError), state.locked():
        undo_record.note_outside_writer(state)
        _save_typed_keys(state, b"" if request.ends_with_enter else _UNKNOWN_KEYS)
        if has_typists(state):
            change_typist(state, Pane(state), None)


def send_for_task(state: State, task: str, pane: Pane, data: bytes) -> None:
    TerminalProcesses(state, task).note_typing(pane)
    _save_typed_keys(state, typed_keys(state) + data)
    data = pane.with_fitting_arrows(data)
    # The terminal throws away keys that arrive together with Ctrl+C or Ctrl+Z, so pause after each of these.
    *interrupting_pieces, last_piece = _AFTER_CTRL_C_OR_Z.split(data)
    for piece in interrupting_pieces:
        pane.send(piece)
        time.sleep(0.05)
        pane.await_prompt(0.25)
    pane.send(last_piece)


def await_login(state: State) -> None:
    """A new terminal needs a login. Call this before taking the lock, so that a slow one does not hold up a stop."""
    supervisor = state.read(SUPERVISOR)
    if not supervisor or not processes.find(supervisor):
        login.read(state)


def open_pane(state: State) -> Pane:
    """Returns the open terminal, or else starts a new terminal."""
    with suppress(TerminalClosedError):
        return Pane(state)
    clear_typed_keys(state)
    state.write(_REPLACED, bool(state.find(SUPERVISOR)))
    try:
        return Pane.open(state)
    except TerminalClosedError as error:
        raise RuntimeError(f"the terminal could not be opened ({error})") from error


def typed_keys(state: State) -> bytes:
    """Returns the keys since the last Enter."""
    return bytes.fromhex(state.read(_TYPED) or "")


def clear_typed_keys(state: State) -> None:
    _save_typed_keys(state, b"")


def _save_typed_keys(state: State, keys: bytes) -> None:
    if len(keys) > _MAX_TYPED_BYTES:
        keys = _UNKNOWN_KEYS + keys[-_MAX_TYPED_BYTES:]
    state.write(_TYPED, keys.hex())


def _await_screen(state: State, request: KeysRequest, pane: Pane, before: Screen | None) -> KeysReply:
    """Waits for a steady screen with a prompt, for as long as the request allows."""
    processes.die_with_parent(True)  # Nobody else wants this wait.
    start = time.monotonic()
    last_screen = None
    while True:
        time.sleep(_POLL_SECONDS)
        waited = time.monotonic() - start
        screen = pane.capture() if pane.at_prompt() else None
        is_steady = screen is not None and screen == last_screen
        if is_steady and (screen != before or waited > ECHO_SECONDS):
            return KeysReply("prompt", screen)
        if waited >= request.wait or state.is_stopped(request.task):
            return KeysReply("waited", pane.capture())
        last_screen = screen
