"""A sandbox's only way out: an HTTP proxy in the bot, which relays the connections that its policy allows."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from http import HTTPStatus

import aiohappyeyeballs
import asyncssh

from sandboxes.network.messages import END_OF_HEAD, TUNNEL_ESTABLISHED, RefusalError, parse_request
from sandboxes.network.policy import EgressPolicy

Reader = asyncio.StreamReader | asyncssh.SSHReader[bytes]
Writer = asyncio.StreamWriter | asyncssh.SSHWriter[bytes]

# These two keep one sandbox from using up the bot's file descriptors.
_MAX_CONNECTIONS = 128
_MAX_RACING_ADDRESSES = 3

_TIMEOUT_SECONDS = 30
_HEAD_START_SECONDS = 0.25  # An address gets this long before the next is tried beside it, as RFC 8305 advises.
_RECHECK_SECONDS = 1
_CHUNK_BYTES = 2**16


class EgressProxy:
    def __init__(self, policy: EgressPolicy) -> None:
        self._policy = policy
        self._connections: set[asyncio.Task[None]] = set()

    def accept(self, reader: Reader, writer: Writer) -> None:
        """Serves a connection from the sandbox in the background."""
        if len(self._connections) >= _MAX_CONNECTIONS:
            writer.close()
            return
        connection = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def close(self) -> None:
        """Ends every open connection."""
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def _serve(self, reader: Reader, writer: Writer) -> None:
        with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError, asyncssh.Error):
            try:
                await self._forward(reader, writer)
            except RefusalError as refusal:
                writer.write(refusal.response())

    async def _forward(self, reader: Reader, writer: Writer) -> None:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            request = parse_request(await reader.readuntil(END_OF_HEAD))
        granted = self._policy.access_to(request.host, request.port)
        upstream_reader, upstream_writer = await self._connect(request.host, request.port)

        def is_still_allowed() -> bool:
            return self._policy.access_to(request.host, request.port) >= granted

        with closing(upstream_writer):
            if request.upstream_head:
                upstream_writer.write(request.upstream_head)
            else:
                writer.write(TUNNEL_ESTABLISHED)
            await _relay((reader, writer), (upstream_reader, upstream_writer), is_still_allowed)

    async def _connect(self, host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """Connects to whichever vetted address answers first. IPv4 addresses get the first try."""
        addresses = await self._policy.vetted_addresses(host, port)
        addresses.sort(key=lambda address: address[0] != socket.AF_INET)
        for start in range(0, len(addresses), _MAX_RACING_ADDRESSES):
            racing = addresses[start : start + _MAX_RACING_ADDRESSES]
            with suppress(OSError):
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    sock = await aiohappyeyeballs.start_connection(racing, happy_eyeballs_delay=_HEAD_START_SECONDS)
                return await asyncio.open_connection(sock=sock)
        raise RefusalError(HTTPStatus.BAD_GATEWAY, f"{host}:{port} did not take the connection")


async def _relay(
    client: tuple[Reader, Writer], upstream: tuple[Reader, Writer], is_still_allowed: Callable[[], bool]
) -> None:
    """Copies bytes both ways until the upstream host has no more, or the settings stop allowing the connection."""
    client_reader, client_writer = client
    upstream_reader, upstream_writer = upstream
    upload = asyncio.create_task(_copy(client_reader, upstream_writer))
    download = asyncio.create_task(_copy(upstream_reader, client_writer))
    try:
        while not download.done() and is_still_allowed():
            await asyncio.wait([download], timeout=_RECHECK_SECONDS)
    finally:
        upload.cancel()
        download.cancel()


async def _copy(reader: Reader, writer: Writer) -> None:
    with suppress(OSError, asyncssh.Error):
        while data := await reader.read(_CHUNK_BYTES):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
