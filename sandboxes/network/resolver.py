"""Looks up names for one sandbox, on threads of its own, so that slow DNS holds up nobody else."""

import asyncio
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from aiohappyeyeballs import AddrInfoType
from cachetools import TTLCache

Result = TypeVar("Result")

_MAX_LOOKUPS = 16
_PATIENCE_SECONDS = 3


class Resolver:
    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(_MAX_LOOKUPS)
        self._unanswered: TTLCache[str, bool] = TTLCache(maxsize=256, ttl=60)

    async def look_up(self, host: str, port: int) -> list[AddrInfoType]:
        """Returns nothing for a name that is not found."""
        lookup = await self._start(host, port)
        return await asyncio.shield(lookup)

    async def look_up_briefly(self, host: str, port: int) -> list[AddrInfoType]:
        """Gives up early, since the DNS behind a company's proxy may never answer for an outside name."""
        if host in self._unanswered:
            return []
        lookup = await self._start(host, port)  # The wait for a slot doesn't count, or a flood would skip the check.
        await asyncio.wait([lookup], timeout=_PATIENCE_SECONDS)
        if lookup.done():
            return lookup.result()
        self._unanswered[host] = True
        return []

    async def _start(self, host: str, port: int) -> asyncio.Future[list[AddrInfoType]]:
        await self._slots.acquire()
        lookup = on_own_thread(lambda: addresses_of(host, port))
        lookup.add_done_callback(lambda _: self._slots.release())
        return lookup


def addresses_of(host: str, port: int) -> list[AddrInfoType]:
    try:
        return list(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        return []


def on_own_thread(work: Callable[[], Result]) -> asyncio.Future[Result]:
    """Keeps slow work out of the event loop's small pool of threads, which every channel needs."""
    executor = ThreadPoolExecutor(max_workers=1)
    result = asyncio.wrap_future(executor.submit(work))
    executor.shutdown(wait=False)
    return result
