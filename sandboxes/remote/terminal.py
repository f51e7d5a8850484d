"""Types into the terminal for a task."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from typing import Any

from .footprint import Footprint, change_typist, has_typists
from .pane import Closed, Pane
from .state import State

TYPED = "terminal/typed"  # The keys since the last Enter.
_REPLACED = "terminal/replaced"  # And nobody has been told yet.
_LONGEST_LINE = 4000  # Of a longer one, a NUL marks that its start is lost.
_ARROW = re.compile(rb"\x1b\[(?=[A-D])")
_POLL_SECONDS = 0.015
_ECHO_SECONDS = 0.2  # Keys that have changed nothing by then never will.


def keys(state: State, task: str, action: str, data: str, wait: float) -> dict[str, Any]:
    """Sends the keys, which come in hex, unless they may have been sent before. Returns the screen."""
    try:
        with state.locked():
            if state.is_stopped(task):
                return {**Pane(state).capture(), "ending": "stopped"}
            pane = Pane(state) if state.find(f"{action}-0-enter") else open_pane(state)  # That may have been `exit`.
            before = pane.capture() if data else None
            if data and not state.take_receipt(action):
                return {**pane.capture(), "ending": "interrupted"}
            if data:
                send(state, task, pane, bytes.fromhex(data))
            is_new = bool(state.read(_REPLACED))
            if is_new:
                state.write(_REPLACED, False)
        return {**_watch(state, task, pane, before, wait), "is_new": is_new}
    except Closed:
        return {"ending": "stopped" if state.is_stopped(task) else "closed"}


def prepare_attach(state: State) -> dict[str, Any]:
    with state.locked():
        socket = open_pane(state).prepare_for_viewers()
        return {"socket": socket, "is_new": bool(state.read(_REPLACED))}


def person_types(state: State, ends_with_enter: bool) -> dict[str, Any]:
    """What they start is no task's to stop, and what they leave on the line is not known."""
    with suppress(Closed), state.locked():
        state.write(TYPED, "" if ends_with_enter else "00")
        if has_typists(state):
            change_typist(state, Pane(state), None)
    return {}


def send(state: State, task: str, pane: Pane, data: bytes) -> None:
    Footprint(state, task).extend(pane)
    typed = bytes.fromhex(state.read(TYPED) or "") + data
    state.write(TYPED, (typed if len(typed) <= _LONGEST_LINE else b"\0" + typed[-_LONGEST_LINE:]).hex())
    if _ARROW.search(data) and pane.wants_application_keys():
        data = _ARROW.sub(b"\x1bO", data)
    *interrupting, rest = re.split(rb"(?<=[\x03\x1a])(?=.)", data, flags=re.DOTALL)
    for piece in interrupting:  # Keys that come with Ctrl+C or Ctrl+Z are thrown away.
        pane.send(piece)
        time.sleep(0.05)
        pane.await_prompt(0.25)
    pane.send(rest)


def open_pane(state: State) -> Pane:
    try:
        return Pane(state)
    except Closed:
        pass
    state.write(TYPED, "")
    state.write(_REPLACED, bool(state.find("terminal/supervisor")))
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
