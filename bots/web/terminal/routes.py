"""`/terminal`: the page, its files and its socket. Only the socket needs the link, and none of them takes a cookie."""

import asyncio
from contextlib import suppress
from weakref import WeakSet

import msgspec
from aiohttp import WSCloseCode, web

from bots.web import pages
from bots.web.door import PASSING, Door
from bots.web.terminal.room import Room
from bots.web.terminal.viewer import Viewer
from core.browser.links import KeptOutError
from core.errors import SandboxError
from core.store.links import PrivateLink

_GREETING_SECONDS = 10
_PING_SECONDS = 15
_MAX_MESSAGE_BYTES = 2**20
_MAX_PAGES_PER_LINK = 8


class Greeting(msgspec.Struct):
    token: str
    browser: str  # The browser has made up this secret, and keeps it.


class TerminalRoutes:
    def __init__(self, door: Door) -> None:
        self._door = door
        self._rooms: dict[str, Room] = {}
        self._sockets: WeakSet[web.WebSocketResponse] = WeakSet()

    def add_to(self, app: web.Application) -> None:
        app.router.add_get("/terminal", self._page)
        app.router.add_get("/terminal/socket", self._socket)
        app.router.add_get("/terminal/{name}", self._asset)
        app.on_shutdown.append(self._close_sockets)

    async def _page(self, _request: web.Request) -> web.Response:
        return pages.page("terminal.html", origin=self._door.addresses.origin)

    async def _asset(self, request: web.Request) -> web.Response:
        return pages.asset(request.match_info["name"])

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        if request.headers.get("Origin") != self._door.addresses.origin:
            raise web.HTTPForbidden(text="This socket is only for the page at SHELLHAND_PUBLIC_URL.")
        socket = web.WebSocketResponse(heartbeat=_PING_SECONDS, max_msg_size=_MAX_MESSAGE_BYTES, timeout=1)
        await socket.prepare(request)
        self._sockets.add(socket)
        with suppress(*PASSING, SandboxError, ConnectionError, TimeoutError, ValueError, msgspec.DecodeError):
            try:
                await self._show(socket, await self._let_in(socket))
            except KeptOutError as error:
                await socket.send_json({"refusal": {"title": str(error), "advice": error.advice}})
        await socket.close()
        return socket

    async def _let_in(self, socket: web.WebSocketResponse) -> PrivateLink:
        async with asyncio.timeout(_GREETING_SECONDS):
            message = await socket.receive()
        if not isinstance(message.data, str):
            raise ConnectionError
        greeting = msgspec.json.decode(message.data, type=Greeting)
        return await self._door.enter(greeting.token, greeting.browser, site=None)

    async def _show(self, socket: web.WebSocketResponse, link: PrivateLink) -> None:
        if link.channel not in self._rooms:
            self._rooms[link.channel] = Room(self._door, link.channel)
        room = self._rooms[link.channel]
        if room.count_pages(link) >= _MAX_PAGES_PER_LINK:
            raise KeptOutError(f"This link is open in {_MAX_PAGES_PER_LINK} tabs already.", "Close one, and reload.")
        try:
            await Viewer(socket, self._door, room, link).run()
        finally:
            if not room.viewers and self._rooms.get(link.channel) is room:
                self._rooms.pop(link.channel).close()

    async def _close_sockets(self, _app: web.Application) -> None:
        await asyncio.gather(*(socket.close(code=WSCloseCode.SERVICE_RESTART) for socket in list(self._sockets)))
