"""What befell a sandbox, such as a limit reached or a connection refused, kept until a step can tell of it."""

from collections.abc import Iterator
from contextlib import contextmanager

from core.text.cutting import clip
from core.text.escapes import escape_controls

_MOST_TOLD = 3


class Incidents:
    def __init__(self) -> None:
        self._untold: list[str] = []
        self._steps: dict[int, list[str]] = {}

    def add(self, text: str) -> None:
        """Each step that is running hears of it, since which one caused it is not known. Or else the next does."""
        text = clip(escape_controls(text), 400)
        for heard in self._steps.values() or [self._untold]:
            if text not in heard and len(heard) < _MOST_TOLD:
                heard.append(text)

    @contextmanager
    def during_a_step(self) -> Iterator[list[str]]:
        heard, self._untold = self._untold, []
        self._steps[id(heard)] = heard
        try:
            yield heard
        finally:
            del self._steps[id(heard)]
