"""The `Hearing` for one process: its desks say when they have read back what they missed."""

import asyncio
from collections import defaultdict


class OwnHearing:
    def __init__(self) -> None:
        self._caught_up: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._caught_up["console"].set()  # Nothing is said to a console behind its back.

    def of(self, platform: str) -> asyncio.Event:
        return self._caught_up[platform]

    async def until_caught_up(self, platform: str) -> None:
        await self._caught_up[platform].wait()
