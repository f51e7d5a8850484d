"""Puts a history into an API's own form. A request mostly only adds to its thread's last, so that part is reused."""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from cachetools import TTLCache

from core.ports.model import Request, Turn
from core.values import Blobs

Item = TypeVar("Item")

_MAX_THREADS = 500
_KEEP_SECONDS = 120


class Translator(Generic[Item]):
    def __init__(self, translate: Callable[[Turn, Blobs], Iterable[Item]]) -> None:
        self._translate = translate
        self._latest: TTLCache[str, tuple[list[Turn], list[Item]]] = TTLCache(_MAX_THREADS, _KEEP_SECONDS)

    def items_of(self, request: Request) -> list[Item]:
        """Neither the list nor its items may be changed, since the next request shares them."""
        turns = list(request.turns)
        known_turns, known_items = self._latest.get(request.cache_key, ([], []))
        if turns[: len(known_turns)] != known_turns:
            known_turns, known_items = [], []
        new_turns = turns[len(known_turns) :]
        items = known_items + [item for turn in new_turns for item in self._translate(turn, request.blobs)]
        self._latest[request.cache_key] = (turns, items)
        return items
