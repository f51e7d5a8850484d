"""What `serve` and `doctor` need from a chat platform."""

from asyncio import Future
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Protocol

from core.desk import OpenDesk

if TYPE_CHECKING:
    from aiohttp import web


class Platform(Protocol):
    name: str
    is_set_up: bool
    routes: "list[web.RouteDef]"

    def connected(self, open_desk: OpenDesk) -> AbstractAsyncContextManager[Future[None]]:
        """Takes messages while it is entered. Entering raises `SettingsError` or `ChatUnavailableError` if it can't,
        and so does the future if the connection is lost for good.
        """

    async def is_connected(self) -> bool: ...

    async def check(self) -> str:
        """What is right. Raises for what is not."""
