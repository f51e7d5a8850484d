"""A sandbox's only way out: an HTTP proxy in the bot, which applies the channel's `network` setting."""

import asyncio
import ipaddress
import socket
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from enum import IntEnum
from urllib.parse import urlsplit

import asyncssh
import structlog

from core.settings import network
from core.settings.channel_settings import ChannelSettings
from sandboxes.network import mirrors

Reader = asyncio.StreamReader | asyncssh.SSHReader[bytes]
Writer = asyncio.StreamWriter | asyncssh.SSHWriter[bytes]

log = structlog.get_logger()

_MAX_CONNECTIONS = 128  # So that one sandbox can't use up the bot's descriptors.
_PATIENCE_SECONDS = 30
_NOT_FORWARDED = (b"host:", b"connection:", b"keep-alive:", b"proxy-")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_AZURE_HOST_SERVICES = ipaddress.ip_address("168.63.129.16")


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(inner))
        if address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved or address == _AZURE_HOST_SERVICES)


def is_this_machine(address: str) -> bool:
    """Its public address is as good a way in as its loopback. Only the routing table is asked."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((address, 9))
        return bool(probe.getsockname()[0] == address)
    return False


class _Leave(IntEnum):
    """How far a channel may reach a host."""

    NONE, IF_PUBLIC, EVEN_IF_PRIVATE = range(3)


class _RefusalError(Exception):
    def __init__(self, status: int, reason: str) -> None:
        # The reason is in the status line too, since that is all that most programs show.
        line = f"shellhand's proxy: {reason}".encode("ascii", "replace")
        head = b"HTTP/1.1 %d %s\r\nConnection: close\r\nContent-Length: %d" % (status, line, len(line) + 1)
        self.response = head + b"\r\n\r\n" + line + b"\n"


class EgressProxy:
    def __init__(
        self, channel: str, settings: Callable[[], ChannelSettings], mirror: str | None, report: Callable[[str], None]
    ) -> None:
        self._channel, self._settings, self._mirror, self._report = channel, settings, mirror, report
        self._connections: set[asyncio.Task[None]] = set()

    @property
    def _rules(self) -> Sequence[str]:
        return self._settings().network

    async def close(self) -> None:
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def accept(self, reader: Reader, writer: Writer) -> None:
        if len(self._connections) >= _MAX_CONNECTIONS:
            writer.close()
            return
        connection = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _serve(self, reader: Reader, writer: Writer) -> None:
        with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError, asyncssh.Error):
            try:
                head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), _PATIENCE_SECONDS)
                host, port, request = _parse(head)
                leave = self._leave_for(host, port)
                far_reader, far_writer = await self._connect(host, port)
            except _RefusalError as refusal:
                writer.write(refusal.response)
                return
            with closing(far_writer):
                if request:
                    far_writer.write(request)
                else:
                    writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                upload = asyncio.create_task(_copy(reader, far_writer))
                download = asyncio.create_task(_copy(far_reader, writer))
                try:
                    # A connection that is open already ends too when the settings no longer allow it.
                    while not download.done() and self._leave_for(host, port) >= leave:
                        await asyncio.wait([download], timeout=1)
                finally:
                    upload.cancel()
                    download.cancel()

    def _leave_for(self, host: str, port: int) -> _Leave:
        if network.names(self._rules, host, port):
            return _Leave.IF_PUBLIC if self._settings().is_plain else _Leave.EVEN_IF_PRIVATE
        return _Leave.IF_PUBLIC if network.covers(self._rules, host, port) else _Leave.NONE

    async def _connect(self, host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        leave = self._leave_for(host, port)
        if leave == _Leave.NONE:  # Before the lookup, which is traffic too.
            raise self._refusal(
                host, port, "is not on this channel's list" if self._rules else 'is refused by network = "none"'
            )
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise _RefusalError(502, f"the name {host} was not found") from None
        addresses = [str(entry[4][0]) for entry in found]
        is_private = any(not is_public(address) or is_this_machine(address) for address in addresses)
        if is_private and leave == _Leave.IF_PUBLIC and not await self._is_a_mirror(host, port):
            raise self._refusal(host, port, "is a private address")
        # To the addresses that were checked: the name might resolve differently a second time.
        for address in sorted(addresses, key=lambda address: ":" in address):
            with suppress(OSError):
                return await asyncio.wait_for(asyncio.open_connection(address, port), _PATIENCE_SECONDS)
        raise _RefusalError(502, f"{host}:{port} did not take the connection")

    async def _is_a_mirror(self, host: str, port: int) -> bool:
        return network.PUBLIC in self._rules and (host, port) in await asyncio.to_thread(
            mirrors.endpoints, self._mirror
        )

    def _refusal(self, host: str, port: int, why: str) -> _RefusalError:
        log.warning("sandbox traffic refused", channel=self._channel, host=host[:253], port=port)
        address = f"[{host[:253]}]:{port}" if ":" in host else f"{host[:253]}:{port}"
        table = ", in a table that names this private channel," * self._settings().is_plain
        reason = f"{address} {why}. Listing it under `network` in shellhand.toml{table} allows it"
        self._report(f"blocked: {reason}")
        return _RefusalError(403, reason)


def _parse(head: bytes) -> tuple[str, int, bytes | None]:
    """The host, the port, and the request to send there. A tunnel has no request."""
    first, *headers = head.split(b"\r\n")[:-2]
    try:
        method, target, version = first.decode("ascii").split(" ")
        url = urlsplit(f"https://{target}" if method == "CONNECT" else target)
        if not url.hostname or not target.isprintable() or (method != "CONNECT" and url.scheme != "http"):
            raise ValueError(target)
        port = url.port or (443 if method == "CONNECT" else 80)
    except ValueError:
        raise _RefusalError(400, "that is not a proxy request") from None
    if method == "CONNECT":
        return url.hostname, port, None
    path = url._replace(scheme="", netloc="", path=url.path or "/").geturl()
    lines = [
        f"{method} {path} {version}".encode(),
        f"Host: {url.netloc.rpartition('@')[2]}".encode(),
        *(header for header in headers if not header.lower().startswith(_NOT_FORWARDED)),
        b"Connection: close",  # So that each request comes back to be checked.
    ]
    return url.hostname, port, b"\r\n".join(lines) + b"\r\n\r\n"


async def _copy(reader: Reader, writer: Writer) -> None:
    with suppress(OSError, asyncssh.Error):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
