"""What the core needs to read a chat beyond its own thread. It takes no live connection, so a worker can do it."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from core.values import Quote, Thread

MAX_MESSAGES = 30  # No more of a channel or a thread is read.


@dataclass(frozen=True)
class Place:
    channel: str
    thread: str | None = None
    message: str | None = None
    is_private_thread: bool = False  # Not everyone in the channel can read it.


@dataclass(frozen=True)
class Said:
    quote: Quote
    at: datetime
    thread_link: str | None = None  # The message has replies, which this link leads to.


class Rooms(Protocol):
    """Its methods raise `ChatError` or `ChatUnavailableError`."""

    async def find(self, link: str, here: Thread) -> Place | None:
        """Takes a link to a message or a channel, or a name such as `#ops`. Returns None for anything else."""

    async def name_of(self, channel: str) -> str | None:
        """Returns None if the channel has no name, or the platform will not say."""

    async def may_read(self, place: Place, user: str) -> bool: ...

    async def read(self, place: Place) -> list[Said]:
        """Returns the channel's latest messages, or else the message and the latest of its thread, oldest first."""


OpenRooms = Callable[[str], AbstractAsyncContextManager[Rooms]]  # It is given the platform's name.
