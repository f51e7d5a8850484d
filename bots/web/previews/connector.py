"""Gives aiohttp's client its connections over SSH."""

import asyncio
import socket
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler

from bots.web.racing import first_to_end
from sandboxes.client.windows import Windows
from sandboxes.network.relaying import Reader, Writer, copy

_MAX_CONNECTIONS = 100


class SandboxConnector(aiohttp.BaseConnector):
    def __init__(self, windows: Windows, port: int) -> None:
        super().__init__(limit=_MAX_CONNECTIONS)
        self._windows = windows
        self._port = port
        self._relays: set[asyncio.Task[None]] = set()

    async def _create_connection(
        self, req: aiohttp.ClientRequest, traces: Sequence[Any], timeout: aiohttp.ClientTimeout
    ) -> ResponseHandler:
        """The client needs a real socket. A pair has no address, so nobody else on this machine can use it."""
        far_reader, far_writer = await self._windows.open_port(self._port)
        clients_end, relays_end = socket.socketpair()
        task = asyncio.create_task(_relay(relays_end, far_reader, far_writer))
        self._relays.add(task)
        task.add_done_callback(self._relays.discard)
        loop = asyncio.get_running_loop()
        _, protocol = await loop.create_connection(lambda: ResponseHandler(loop), sock=clients_end)
        return protocol


async def _relay(near: socket.socket, far_reader: Reader, far_writer: Writer) -> None:
    with closing(far_writer):
        reader, writer = await asyncio.open_connection(sock=near)
        with closing(writer):
            await first_to_end(copy(reader, far_writer), copy(far_reader, writer))
