"""Measures a command's time, without the time that its writes have waited for people."""

from __future__ import annotations

import time

from .hold_messages import PauseRequest
from .state import State

_GRACE_SECONDS = 0.5  # During a pause, the command never has less than this left.


def pause(state: State, request: PauseRequest) -> None:
    """A pause ends by itself unless the bot renews it, so a bot that dies does not lift a timeout."""
    name = f"{request.action}/pause-{request.pause}"
    now = time.monotonic()
    began, _ = state.read(name) or (now, now)
    state.write(name, [began, now + request.seconds])


class Clock:
    def __init__(self, state: State, action: str) -> None:
        self._state = state
        self._action = action
        self._started_at = time.monotonic()
        self._paused_seconds = 0.0

    @property
    def seconds_in_all(self) -> float:
        return time.monotonic() - self._started_at

    def seconds_until(self, limit: float) -> float:
        """Returns 0 once the command has had that long. It reads the pauses only when they could matter."""
        if self.seconds_in_all - self._paused_seconds >= limit > 0:
            self._paused_seconds = self._read_pauses()
        return max(limit - self.seconds_in_all + self._paused_seconds, 0)

    def _read_pauses(self) -> float:
        """Pauses may overlap."""
        total = 0.0
        counted_until = 0.0
        now = time.monotonic()
        for began, ends in sorted(self._state.read_all(f"{self._action}/pause-*")):
            total += max(min(ends, now) - max(began, counted_until), 0)
            counted_until = max(counted_until, ends)
        return total + (_GRACE_SECONDS if counted_until > now else 0)
