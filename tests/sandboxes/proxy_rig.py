import asyncio
import socket
import threading

from core.settings.channel_settings import ChannelSettings
from sandboxes.network import mirrors, policy, proxy

HOST = "127.0.0.2"
ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"


class Rig:
    """A proxy and one server. No name is really looked up, and no connection leaves for any other address."""

    def __init__(self, stack):
        self._stack = stack
        self.settings = ChannelSettings()
        self.answers = []  # Each lookup of a name gets the next of these lists of addresses.
        self.silent = set()  # A connection to one of these addresses is never answered.
        self.slow_answer = threading.Event()  # The lookup of a name that starts with "slow" waits for this.
        self.looked_up = []
        self.dialled = []
        self.reports = []
        self.accepted = asyncio.Queue()
        self.proxy = proxy.EgressProxy(
            policy.EgressPolicy("console:test", lambda: self.settings, dict, None, self.reports.append),
            interceptor=None,
        )

    async def start(self, monkeypatch):
        server = await asyncio.start_server(self._accept, HOST, 0)
        self._stack.callback(server.close)
        self._stack.callback(self.slow_answer.set)
        self._stack.push_async_callback(self.proxy.close)
        self.port = server.sockets[0].getsockname()[1]
        self.target = f"{HOST}:{self.port}"
        self.open_addresses = {(HOST, self.port)}
        loop = asyncio.get_running_loop()
        self._really_connect = loop.sock_connect
        monkeypatch.setattr(loop, "sock_connect", self._connect)
        self._really_look_up = socket.getaddrinfo
        monkeypatch.setattr(socket, "getaddrinfo", self._look_up)
        monkeypatch.setattr(mirrors, "endpoints", lambda _: set())

    def allow(self, rules):
        self.settings = ChannelSettings(network=rules)

    async def send(self, data):
        """Opens a connection to the proxy, sends the data, and returns the connection's reader and writer."""
        client_end, proxy_end = socket.socketpair()
        self.proxy.accept(*await asyncio.open_connection(sock=proxy_end))
        reader, writer = await asyncio.open_connection(sock=client_end)
        self._stack.callback(writer.close)
        writer.write(data.encode())
        return reader, writer

    async def status_line(self, request_line):
        reader, _ = await self.send(f"{request_line} HTTP/1.1\r\n\r\n")
        return (await reader.readline()).decode().removeprefix("HTTP/1.1 ").rstrip()

    async def tunnel_status(self, target):
        return int((await self.status_line(f"CONNECT {target}"))[:3])

    async def open_tunnel(self, target):
        """Returns the client's reader and writer, and then the server's."""
        reader, writer = await self.send(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n")
        assert await reader.readuntil(b"\r\n\r\n") == ESTABLISHED
        return reader, writer, *await self.accepted.get()

    def _accept(self, reader, writer):
        self._stack.callback(writer.close)
        self.accepted.put_nowait((reader, writer))

    def _look_up(self, host, port, *_, **__):
        self.looked_up.append(host)
        if host.startswith("slow"):
            self.slow_answer.wait()
        addresses = self.answers.pop(0) if self.answers else [host]
        numeric = {"type": socket.SOCK_STREAM, "flags": socket.AI_NUMERICHOST}
        return [entry for address in addresses for entry in self._really_look_up(address, port, **numeric)]

    async def _connect(self, sock, address):
        self.dialled.append(address[0])
        if address[0] in self.silent:
            await asyncio.Event().wait()
        if address not in self.open_addresses:
            raise ConnectionRefusedError
        await self._really_connect(sock, address)
