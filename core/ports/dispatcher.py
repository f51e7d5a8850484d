"""What the core needs to have its threads driven, by this process or by a worker."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from core.values import Thread

# Does the work that a thread has, and may return the seconds after which the thread wants to be woken again.
Drive = Callable[[Thread], Awaitable[float | None]]


class Dispatcher(Protocol):
    """Has each thread driven, by one driver at a time."""

    def wake(self, thread: Thread) -> None:
        """Says that the thread has something new in its log."""

    def interrupt(self, thread: Thread) -> None:
        """Cancels whatever the thread's driver is waiting for, and wakes the thread."""


class CatchUp(Protocol):
    """After an outage, no step may begin until the missed messages have been read, since one may be a stop."""

    async def is_caught_up(self, platform: str) -> bool: ...

    async def wait(self, platform: str) -> None: ...


class Peers(Protocol):
    """The other processes on the same database, as one platform's `serve` needs them."""

    async def serve(self, platform: str, on_change: Callable[[bool], None], is_caught_up: Callable[[], bool]) -> None:
        """Passes the others' signals to the bus for ever, and tells the workers whether this process has caught up.

        `on_change` is called whenever signals may have been missed. It is told whether this process is now the one
        that posts on the platform.
        """
