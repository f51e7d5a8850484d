"""Keeps what has happened to a sandbox, such as a limit reached or a connection refused, until a step reports it."""

from collections.abc import Iterator
from contextlib import contextmanager

from core.text.cutting import clip
from core.text.escapes import escape_controls

_MAX_PER_STEP = 3
_MAX_CHARACTERS = 400


class Incidents:
    def __init__(self) -> None:
        self._for_next_step: list[str] = []
        self._for_running_steps: dict[int, list[str]] = {}

    def add(self, text: str) -> None:
        """Tells every running step, because any of them may be the cause. If none is running, tells the next step."""
        text = clip(escape_controls(text), _MAX_CHARACTERS)
        for incidents in self._for_running_steps.values() or [self._for_next_step]:
            if text not in incidents and len(incidents) < _MAX_PER_STEP:
                incidents.append(text)

    @contextmanager
    def collect(self) -> Iterator[list[str]]:
        """Yields a step's list of incidents, which grows while the step runs."""
        incidents = self._for_next_step
        self._for_next_step = []
        self._for_running_steps[id(incidents)] = incidents
        try:
            yield incidents
        finally:
            del self._for_running_steps[id(incidents)]
