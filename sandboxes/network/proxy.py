"""A sandbox's only way out: an HTTP proxy in the bot, which relays the connections that its policy allows."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import closing, suppress
from functools import partial
from http import HTTPStatus

import aiohappyeyeballs
import asyncssh
from aiohappyeyeballs import AddrInfoType

from sandboxes.network.messages import END_OF_HEAD, TUNNEL_ESTABLISHED, ProxyRequest, RefusalError
from sandboxes.network.policy import Access, EgressPolicy
from sandboxes.network.ports import Accept, Address
from sandboxes.network.resolver import Resolver
from sandboxes.network.upstream import UpstreamError, UpstreamProxy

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
        self._resolver = Resolver()
        self._connections: set[asyncio.Task[None]] = set()

    def accept(self, reader: Reader, writer: Writer) -> None:
        """Serves a connection from the sandbox in the background."""
        self._start(self._serve_request, reader, writer)

    def loopback_ports(self) -> dict[Address, Accept]:
        """Returns what serves each address in the sandbox that stands for one on the bot's own loopback."""
        return {
            (host, port): partial(self._start, partial(self._serve_port, host, port))
            for host, port in self._policy.loopback_ports
        }

    async def close(self) -> None:
        """Ends every open connection."""
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _start(self, serve: Callable[[Reader, Writer], Awaitable[None]], reader: Reader, writer: Writer) -> None:
        async def serve_and_close() -> None:
            with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError, asyncssh.Error):
                await serve(reader, writer)

        if len(self._connections) >= _MAX_CONNECTIONS:
            writer.close()
            return
        connection = asyncio.create_task(serve_and_close())
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _serve_port(self, host: str, port: int, reader: Reader, writer: Writer) -> None:
        async def forward() -> None:
            host_reader, host_writer = await _connect(await self._resolver.look_up(host, port))
            with closing(host_writer):
                await _relay(_copy(reader, host_writer), _copy(host_reader, writer))

        await self._while_allowed(host, port, Access.EVEN_IF_PRIVATE, forward())

    async def _serve_request(self, reader: Reader, writer: Writer) -> None:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                request = ProxyRequest(await reader.readuntil(END_OF_HEAD))
            granted = self._policy.access_to(request.host, request.port)
            route = await self._policy.route(request, self._resolver)
            if isinstance(route, UpstreamProxy):
                forwarding = self._forward_to_proxy(route, request, reader, writer)
            else:
                forwarding = _forward_to_host(route, request, reader, writer)
            await self._while_allowed(request.host, request.port, granted, forwarding)
        except RefusalError as refusal:
            if isinstance(refusal, UpstreamError):
                self._policy.report(request.host, request.port, str(refusal))
            writer.write(refusal.response())

    async def _forward_to_proxy(
        self, proxy: UpstreamProxy, request: ProxyRequest, reader: Reader, writer: Writer
    ) -> None:
        if request.asks_for_an_echo:  # The echo would hold the proxy's password.
            raise RefusalError(HTTPStatus.METHOD_NOT_ALLOWED, "TRACE is not passed on")
        try:
            proxy_reader, proxy_writer = await _connect(await self._resolver.look_up(proxy.host, proxy.port))
        except OSError:
            raise proxy.absence() from None

        with closing(proxy_writer):
            await proxy.send(request, proxy_writer)
            if request.is_tunnel:  # Until the proxy has agreed, it would take the client's bytes for another request.
                await proxy.relay_head(request, proxy_reader, writer.write)
                await _relay(_copy(reader, proxy_writer), _copy(proxy_reader, writer))
                return

            async def download() -> None:
                await proxy.relay_head(request, proxy_reader, writer.write)
                await _copy(proxy_reader, writer)

            await _relay(_copy(reader, proxy_writer, request.body_in), download())

    async def _while_allowed(self, host: str, port: int, granted: Access, work: Coroutine[None, None, None]) -> None:
        """Does the work, but ends it if the settings come to allow less than they did."""
        task = asyncio.create_task(work)
        try:
            while self._policy.access_to(host, port) >= granted:
                await asyncio.wait([task], timeout=_RECHECK_SECONDS)
                if task.done():
                    return task.result()
        finally:
            task.cancel()


async def _forward_to_host(
    addresses: list[AddrInfoType], request: ProxyRequest, reader: Reader, writer: Writer
) -> None:
    try:
        host_reader, host_writer = await _connect(addresses)
    except OSError:
        reason = f"{request.host}:{request.port} did not take the connection"
        raise RefusalError(HTTPStatus.BAD_GATEWAY, reason) from None
    with closing(host_writer):
        if request.is_tunnel:
            writer.write(TUNNEL_ESTABLISHED)
        else:
            host_writer.write(request.head_for_host())
        await _relay(_copy(reader, host_writer), _copy(host_reader, writer))


async def _connect(addresses: list[AddrInfoType]) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """Connects to whichever address answers first. IPv4 addresses get the first try."""
    addresses = sorted(addresses, key=lambda address: address[0] != socket.AF_INET)
    for start in range(0, len(addresses), _MAX_RACING_ADDRESSES):
        racing = addresses[start : start + _MAX_RACING_ADDRESSES]
        with suppress(OSError):
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                sock = await aiohappyeyeballs.start_connection(racing, happy_eyeballs_delay=_HEAD_START_SECONDS)
            return await asyncio.open_connection(sock=sock)
    raise ConnectionError


async def _relay(upload: Coroutine[None, None, None], download: Awaitable[None]) -> None:
    """Runs both directions until the far end has no more."""
    uploading = asyncio.create_task(upload)
    try:
        await download
    finally:
        uploading.cancel()


async def _copy(reader: Reader, writer: Writer, select: Callable[[bytes], bytes] = bytes) -> None:
    with suppress(OSError, asyncssh.Error):
        while data := await reader.read(_CHUNK_BYTES):
            writer.write(select(data))
            await writer.drain()
        if writer.can_write_eof():
            writer.write_eof()
        else:  # TLS can't close one direction alone.
            writer.close()
