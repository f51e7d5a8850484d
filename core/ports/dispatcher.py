"""What the core needs to have its threads driven."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from core.values import Thread

Drive = Callable[[Thread], Awaitable[float | None]]  # May return the seconds after which it wants to be woken.


Heed = Callable[[Thread, str], None]  # Takes a signal: the type of an event just logged, or `ADMITTED`.


ADMITTED = "admitted"  # Its turn to run a task has come.


class Peers(Protocol):
    """The other processes on the database."""

    async def follow(
        self, heed: Heed, on_change: Callable[[bool], None], role: str | None = None, hears: Callable[[], bool] = bool
    ) -> None:
        """For ever. `on_change` is called when signals may have been missed, with whether this one has the role.

        The role is to post on that platform. While `hears`, the workers are told that people are heard there.
        """


class Hearing(Protocol):
    """Whether a stop would be known by now, had anyone sent one."""

    async def until_caught_up(self, platform: str) -> None: ...


class Dispatcher(Protocol):
    """Has a thread driven, by one driver at a time."""

    def wake(self, thread: Thread) -> None:
        """There is something new in its log."""

    def interrupt(self, thread: Thread) -> None:
        """Cancels what the driver is waiting for, and wakes it."""
