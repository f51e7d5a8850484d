"""What the core needs from a web search service."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class SearchHit:
    title: str
    link: str
    snippet: str


SearchService = Callable[[str], Awaitable[Sequence[SearchHit]]]  # Raises `SearchError`.
