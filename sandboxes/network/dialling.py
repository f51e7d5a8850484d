"""Opens connections along a route that the policy has allowed."""

import asyncio
import socket
from contextlib import ExitStack, suppress
from http import HTTPStatus

import aiohappyeyeballs
from aiohappyeyeballs import AddrInfoType

from sandboxes.network.messages import ProxyRequest, RefusalError
from sandboxes.network.policy import Route
from sandboxes.network.resolver import Resolver
from sandboxes.network.upstream import UpstreamProxy

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_MAX_RACING_ADDRESSES = 3  # This keeps one sandbox from using up the bot's file descriptors.
_TIMEOUT_SECONDS = 30
_HEAD_START_SECONDS = 0.25  # An address gets this long before the next is tried beside it, as RFC 8305 advises.


async def dial(route: Route, request: ProxyRequest, resolver: Resolver) -> Streams:
    """Returns a connection that the request has begun. That of a CONNECT leads to the host itself."""
    if isinstance(route, UpstreamProxy):
        return await _dial_proxy(route, request, resolver)
    try:
        reader, writer = await _connect(route)
    except OSError:
        reason = f"{request.host}:{request.port} did not take the connection"
        raise RefusalError(HTTPStatus.BAD_GATEWAY, reason) from None
    if not request.is_tunnel:
        writer.write(request.head_for_host())
    return reader, writer


async def _dial_proxy(proxy: UpstreamProxy, request: ProxyRequest, resolver: Resolver) -> Streams:
    if request.asks_for_an_echo:  # The echo would hold the proxy's password.
        raise RefusalError(HTTPStatus.METHOD_NOT_ALLOWED, "TRACE is not passed on")
    try:
        reader, writer = await _connect(await resolver.look_up(proxy.host, proxy.port))
    except OSError:
        raise proxy.absence() from None
    with ExitStack() as on_failure:
        on_failure.callback(writer.close)
        await proxy.send(request, writer)
        if request.is_tunnel:  # Until the proxy has agreed, it would take the client's bytes for another request.
            await proxy.relay_head(request, reader, write=lambda _head: None)
        on_failure.pop_all()
    return reader, writer


async def _connect(addresses: list[AddrInfoType]) -> Streams:
    """Connects to whichever address answers first. IPv4 addresses get the first try."""
    addresses = sorted(addresses, key=lambda address: address[0] != socket.AF_INET)
    for start in range(0, len(addresses), _MAX_RACING_ADDRESSES):
        racing = addresses[start : start + _MAX_RACING_ADDRESSES]
        with suppress(OSError):
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                sock = await aiohappyeyeballs.start_connection(racing, happy_eyeballs_delay=_HEAD_START_SECONDS)
            return await asyncio.open_connection(sock=sock)
    raise ConnectionError
