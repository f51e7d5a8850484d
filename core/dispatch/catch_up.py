"""`CatchUp` within one process: each desk says when it has read back what it missed."""

import asyncio
from collections import defaultdict

from core.values import CONSOLE


class LocalCatchUp:
    def __init__(self) -> None:
        self._is_caught_up: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._is_caught_up[CONSOLE].set()  # Nothing is said to a console behind its back.

    def flag_for(self, platform: str) -> asyncio.Event:
        return self._is_caught_up[platform]

    async def is_caught_up(self, platform: str) -> bool:
        return self._is_caught_up[platform].is_set()

    async def wait(self, platform: str) -> None:
        await self._is_caught_up[platform].wait()
