"""A sandbox's only way out: an HTTP proxy in the bot, which relays the connections that its policy allows."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import closing, suppress
from functools import partial

import asyncssh

from core.ports.sandbox import SocketPorts
from core.settings.network import Address
from sandboxes.network.credentials.interception import Caller, Interceptor
from sandboxes.network.dialling import dial
from sandboxes.network.messages import END_OF_HEAD, TUNNEL_ESTABLISHED, ProxyRequest, RefusalError
from sandboxes.network.policy import EgressPolicy
from sandboxes.network.ports import Forward
from sandboxes.network.relaying import Reader, Writer, copy, relay
from sandboxes.network.resolver import Resolver
from sandboxes.network.upstream import UpstreamError, UpstreamProxy

_MAX_CONNECTIONS = 128  # This keeps one sandbox from using up the bot's file descriptors.
_TIMEOUT_SECONDS = 30
_RECHECK_SECONDS = 1


class EgressProxy:
    def __init__(self, policy: EgressPolicy, interceptor: Interceptor) -> None:
        self._policy = policy
        self._interceptor = interceptor
        self._resolver = Resolver()
        self._connections: set[asyncio.Task[None]] = set()

    def accept(self, reader: Reader, writer: Writer, ports: SocketPorts | None = None) -> None:
        """Serves a connection from the sandbox in the background."""
        self._start(self._serve_request, reader, writer, ports)

    def forwards(self) -> list[Forward]:
        """Returns the hosts and ports that the sandbox reaches with plain TCP."""
        return [
            Forward(*address, partial(self._start, partial(self._serve_port, address)))
            for address in self._policy.tcp_addresses
        ]

    async def close(self) -> None:
        """Ends every open connection."""
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _start(
        self, serve: Callable[[Caller], Awaitable[None]], reader: Reader, writer: Writer, ports: SocketPorts | None
    ) -> None:
        async def serve_and_close() -> None:
            with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError, asyncssh.Error):
                await serve(Caller(reader, writer, ports))

        if len(self._connections) >= _MAX_CONNECTIONS:
            writer.close()
            return
        # The listener's context is that of whichever task first used the sandbox.
        connection = asyncio.create_task(serve_and_close(), context=contextvars.Context())
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _serve_port(self, address: Address, caller: Caller) -> None:
        request = ProxyRequest.tunnel_to(*address)
        try:
            await self._while_allowed(request, self._forward(request, caller, greeting=b""))
        except RefusalError as refusal:  # The client would not understand HTTP.
            if not refusal.is_reported:
                self._policy.report(*address, refusal)

    async def _serve_request(self, caller: Caller) -> None:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                request = ProxyRequest(await caller.reader.readuntil(END_OF_HEAD))
            greeting = TUNNEL_ESTABLISHED if request.is_tunnel else b""
            await self._while_allowed(request, self._forward(request, caller, greeting))
        except RefusalError as refusal:
            if isinstance(refusal, UpstreamError):
                self._policy.report(request.host, request.port, refusal)
            caller.writer.write(refusal.response())

    async def _forward(self, request: ProxyRequest, caller: Caller, greeting: bytes) -> None:
        """The client gets the greeting once it may go on."""
        address = self._policy.credential_address(request.host, request.port)
        if not address:
            await self._pass_unread(request, caller, greeting)
            return
        tunnel = ProxyRequest.tunnel_to(*address)
        route = await self._policy.route(tunnel, self._resolver)
        caller.writer.write(greeting)
        head = b"" if request.is_tunnel else request.head_for_host()
        await self._interceptor.serve(caller, head, address, route, partial(dial, route, tunnel, self._resolver))

    async def _pass_unread(self, request: ProxyRequest, caller: Caller, greeting: bytes) -> None:
        route = await self._policy.route(request, self._resolver)
        far_reader, far_writer = await dial(route, request, self._resolver)
        with closing(far_writer):
            caller.writer.write(greeting)
            if request.is_tunnel or not isinstance(route, UpstreamProxy):
                await relay(copy(caller.reader, far_writer), copy(far_reader, caller.writer))
                return

            async def download() -> None:
                await route.relay_head(request, far_reader, caller.writer.write)
                await copy(far_reader, caller.writer)

            await relay(copy(caller.reader, far_writer, request.body_in), download())

    async def _while_allowed(self, request: ProxyRequest, work: Coroutine[None, None, None]) -> None:
        """Does the work, but ends it if the settings come to allow less than they did."""
        granted = self._policy.access_to(request.host, request.port)
        task = asyncio.create_task(work)
        try:
            while self._policy.access_to(request.host, request.port) >= granted:
                await asyncio.wait([task], timeout=_RECHECK_SECONDS)
                if task.done():
                    return task.result()
        finally:
            task.cancel()
