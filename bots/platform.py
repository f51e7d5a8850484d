"""What `serve` and `doctor` need from a chat platform."""

from asyncio import Future
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Protocol

from core.desk import OpenDesk

if TYPE_CHECKING:
    from aiohttp import web


class Platform(Protocol):
    name: str
    routes: "list[web.RouteDef]"

    def connected(self, open_desk: OpenDesk) -> AbstractAsyncContextManager[Future[None]]:
        """Takes messages while the context lasts.

        Entering raises `SettingsError` or `ChatUnavailableError` if the platform can't be reached. The future raises
        the same if the connection is lost for good.
        """

    async def is_connected(self) -> bool: ...

    async def check(self) -> str:
        """Returns a line that says what works, and raises for what does not."""
