"""One open page. It is sent only what has changed, and no faster than it draws that."""

import asyncio
import time
from contextlib import suppress
from typing import Any, Literal

import msgspec
from aiohttp import WSCloseCode, WSMsgType, web

from bots.web.door import PASSING, RECHECK_SECONDS, Door
from bots.web.racing import first_to_end
from bots.web.terminal.room import Room
from core.browser.links import KeptOutError
from core.store.links import PrivateLink

_MAX_UNDRAWN = 4
_HEARTBEAT_SECONDS = 10  # A page that hears nothing for much longer connects again.


class Request(msgspec.Struct):
    type: Literal["drawn", "typed", "paste", "take", "hand_back", "stop"]
    text: str = ""  # It holds the keys, or the thread to stop.


class Viewer:
    def __init__(self, socket: web.WebSocketResponse, door: Door, room: Room, link: PrivateLink) -> None:
        self._socket = socket
        self._door = door
        self._room = room
        self._link = link
        self._has_changed = asyncio.Event()
        self._may_send = asyncio.BoundedSemaphore(_MAX_UNDRAWN)
        self._sent: dict[str, Any] = {}
        self._may_type = False

    async def run(self) -> None:
        """Raises `KeptOutError`, or one of `PASSING`."""
        self._room.viewers[self._has_changed] = self._link
        is_for_good = False
        try:
            await self._check_rights()
            await self._room.arrive(self._link)
            await first_to_end(self._send_changes(), self._take_requests(), self._keep_checking())
            is_for_good = self._socket.close_code == WSCloseCode.GOING_AWAY
        except KeptOutError:
            is_for_good = True
            raise
        finally:
            del self._room.viewers[self._has_changed]
            if is_for_good and not self._room.count_pages(self._link):
                with suppress(*PASSING):
                    await self._room.leave(self._link)

    @property
    def _has_keyboard(self) -> bool:
        return self._room.typist is not None and self._room.typist.digest == self._link.digest

    async def _keep_checking(self) -> None:
        while True:
            await asyncio.sleep(RECHECK_SECONDS)
            await self._check_rights()
            if self._has_keyboard and not self._may_type:
                await self._room.hand_back(self._link)

    async def _check_rights(self) -> None:
        self._may_type = (await self._door.rights_of(self._link)).may_type

    async def _take_requests(self) -> None:
        async for message in self._socket:
            if message.type is not WSMsgType.TEXT:
                return
            await self._take(msgspec.json.decode(message.data, type=Request))

    async def _take(self, request: Request) -> None:
        match request.type:
            case "drawn":
                self._may_send.release()
            case "typed" | "paste" if self._may_type and self._has_keyboard:
                await self._room.type(request.text.encode(), is_paste=request.type == "paste")
            case "take" if self._may_type:
                await self._room.take_keyboard(self._link)
            case "hand_back":
                await self._room.hand_back(self._link)
            case "stop":
                await self._door.visitors_of(self._link).stop(self._link, request.text)

    async def _send_changes(self) -> None:
        sent_at = time.monotonic()
        while True:
            await self._may_send.acquire()
            while not (changes := self._changes()) and time.monotonic() < sent_at + _HEARTBEAT_SECONDS:
                self._has_changed.clear()
                await self._has_changed.wait()
            sent_at = time.monotonic()
            await self._socket.send_str(msgspec.json.encode(changes).decode())

    def _changes(self) -> dict[str, Any]:
        view = self._view()
        changes = {name: value for name, value in view.items() if name not in self._sent or self._sent[name] != value}
        self._sent = view
        return changes

    def _view(self) -> dict[str, Any]:
        room = self._room
        names = {link.person.id: link.person.name for link in room.present if link.person.id != self._link.person.id}
        tasks = [task for task in room.tasks if task.only_for in (None, self._link.thread_id)]
        return {
            "channel": self._link.channel,
            "people": {
                "you": self._link.person.name,
                "others": sorted(names.values()),
                "typist": room.typist.person.name if room.typist else None,
                "youType": self._has_keyboard,
                "youMayType": self._may_type,
                "agentTypes": room.agents_thread is not None,
            },
            "tasks": tasks,
            "problem": room.screen.problem,
            "cursor": room.screen.cursor,
            **{f"row{number}": row for number, row in enumerate(room.screen.rows)},
        }
