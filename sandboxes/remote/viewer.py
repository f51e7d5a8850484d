"""Sends the terminal's screen whenever it changes, and types people's keys. It has an SSH channel to itself.

The bot asks for each screen once it has dealt with the last. So a flood of output never leaves the host.
"""

from __future__ import annotations

import os
import select
import time
from contextlib import suppress

from . import processes, terminal, wire
from .attached_pane import AttachedPane
from .messages import PersonTypesRequest, Screen, ViewerRequest
from .pane import TerminalClosedError
from .state import State

_STDIN = 0
_SHORTEST_PAUSE_SECONDS = 0.001
_LONGEST_PAUSE_SECONDS = 0.1
_NOTE_SECONDS = 1


def serve(setup_data: object) -> None:
    processes.rename(processes.OWN_NAME)
    setup = wire.decode(wire.ChannelSetup, setup_data)
    wire.greet(wire.Greeting())
    with suppress(TerminalClosedError, BrokenPipeError):
        _Viewer(State(setup.channel, {}, setup.max_saved_bytes)).run()


class _Viewer:
    def __init__(self, state: State) -> None:
        self._state = state
        self._pane = AttachedPane(state)
        self._unread = b""
        self._is_screen_wanted = False
        self._sent: Screen | None = None
        self._typed_at = 0.0
        self._noted_at = 0.0

    def run(self) -> None:
        while True:
            is_readable, _, _ = select.select([_STDIN], [], [], self._pause())
            if is_readable and not self._take_requests():
                return
            if self._is_screen_wanted and (screen := self._pane.capture()) != self._sent:
                self._is_screen_wanted = False
                self._sent = screen
                wire.send(wire.to_line(screen).encode())

    def _pause(self) -> float | None:
        """An echo is most likely just after a key, so the looks are close together then."""
        if not self._is_screen_wanted:
            return None
        since_typing = time.monotonic() - self._typed_at
        return min(max(since_typing / 4, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)

    def _take_requests(self) -> bool:
        data = os.read(_STDIN, 2**20)
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            request = wire.from_line(ViewerRequest, line)
            if request.keys:
                self._type(request)
            else:
                self._is_screen_wanted = True
        return bool(data)

    def _type(self, request: ViewerRequest) -> None:
        is_enter = request.keys.endswith(b"\r") and not request.is_paste
        if b"\r" in request.keys or time.monotonic() > self._noted_at + _NOTE_SECONDS:
            terminal.note_person_typing(self._state, PersonTypesRequest(is_enter))
            self._noted_at = 0.0 if is_enter else time.monotonic()
        if request.is_paste:
            self._pane.paste(request.keys)
        else:
            self._pane.send(self._pane.with_fitting_arrows(request.keys))
        self._typed_at = time.monotonic()
