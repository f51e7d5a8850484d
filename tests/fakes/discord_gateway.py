"""The gateway of the fake Discord."""

import json
from contextlib import suppress

from aiohttp import web

from tests.fakes.chat import BOT
from tests.fakes.discord_server import GUILD, OTHER_GUILD, user
from tests.support import until

_MESSAGE_CONTENT = 1 << 15


class Gateway:
    def __init__(self):
        super().__init__()
        self.allows_message_content = True
        self.available_guilds = [GUILD, OTHER_GUILD]
        self.logins = 0
        self._events = []

    async def dispatch(self, kind, data):
        await until(lambda: self.sockets)
        await self.emit(kind, data)

    async def emit(self, kind, data):
        """A bot that is not connected gets the event only if it resumes its session."""
        self._events.append({"op": 0, "s": len(self._events) + 1, "t": kind, "d": data})
        if self.sockets:
            with suppress(ConnectionError):
                await self.sockets[-1].send_json(self._events[-1])

    async def serve_gateway(self, request):
        if not self.accepts_sockets:
            raise web.HTTPServiceUnavailable
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
        try:
            async for frame in socket:
                await self._on_frame(socket, **json.loads(frame.data))
        finally:
            if socket in self.sockets:
                self.sockets.remove(socket)
        return socket

    async def _on_frame(self, socket, op, d):
        if op == 2:
            self.logins += 1
        if op == 1:
            await socket.send_json({"op": 11})
        elif op == 2 and d["intents"] & _MESSAGE_CONTENT and not self.allows_message_content:
            await socket.close(code=4014)
        elif op == 2:
            guilds = [{"id": guild, "unavailable": True} for guild in (GUILD, OTHER_GUILD)]
            session = {"session_id": "s", "resume_gateway_url": self.variables["DISCORD_GATEWAY_URL"]}
            events = [("READY", {"user": user(BOT), "guilds": guilds, **session})]
            for kind, data in events + [("GUILD_CREATE", self.guild_json(guild)) for guild in self.available_guilds]:
                await socket.send_json({"op": 0, "s": len(self._events), "t": kind, "d": data})
            self.sockets.append(socket)
        elif op == 6:
            for event in [*self._events[d["seq"] :], {"op": 0, "s": len(self._events), "t": "RESUMED", "d": {}}]:
                await socket.send_json(event)
            self.sockets.append(socket)
