import asyncio
import base64
import ssl
from contextlib import closing, suppress
from typing import NamedTuple

import aiohttp
import trustme
from yarl import URL


class Request(NamedTuple):
    method: str
    host: str
    port: int
    head: str


class CompanyProxy:
    """An HTTP proxy on loopback that answers as Squid does, for use with `async with`.

    It alone knows the names that `publish` gives out, so whatever reaches one has come through it. It refuses all else.
    """

    def __init__(self, folder, password=None):
        self.password = password  # The user's name is "bot".
        self.requests = []
        self.ca_file = folder / "company-ca.pem"
        self._ca = trustme.CA()
        self._ca.cert_pem.write_to_path(self.ca_file)
        self._sites = {}
        self._connections = set()

    def publish(self, name, server):
        """Makes a plain `LoopbackServer` reachable under that name, at any port, and returns its https:// origin.

        TLS ends here, with a certificate from the company's CA, as on a network that inspects it.
        """
        self._sites[name] = (server.host, server.port)
        return f"https://{name}"

    @property
    def url(self):
        address = URL(f"http://127.0.0.1:{self.port}")
        return str(address.with_user("bot").with_password(self.password) if self.password else address)

    @property
    def variables(self):
        """These suit a new process. A forked one has imported aiohttp already, which then misses the CA."""
        return {"HTTPS_PROXY": self.url, "SSL_CERT_FILE": str(self.ca_file)}

    @property
    def hosts(self):
        return {request.host for request in self.requests}

    def apply(self, monkeypatch):
        """Makes this process behave as if it had been started with `variables`."""
        for name, value in self.variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(aiohttp.connector, "_SSL_CONTEXT_VERIFIED", ssl.create_default_context())

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def _accept(self, reader, writer):
        self._connections.add(asyncio.current_task())
        with closing(writer), suppress(OSError, EOFError, asyncio.CancelledError):
            await self._serve(reader, writer)

    async def _serve(self, reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        request_line, *headers = head.strip().split("\r\n")
        method, target, version = request_line.split()
        url = URL(f"//{target}" if method == "CONNECT" else target)
        self.requests.append(Request(method, url.host, url.port, head))
        if self.password and not self._has_password(headers):
            _refuse(writer, '407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm="company"')
            return
        if url.host not in self._sites:
            _refuse(writer, "403 Forbidden")
            return

        site_reader, site_writer = await asyncio.open_connection(*self._sites[url.host])
        with closing(site_writer):
            if method == "CONNECT":
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                await writer.start_tls(self._context_for(url.host))
            else:
                kept = [header for header in headers if not header.lower().startswith("proxy-")]
                if not any(header.lower().startswith("connection:") for header in kept):
                    kept.append("Connection: close")
                site_writer.write("\r\n".join([f"{method} {url.raw_path_qs} {version}", *kept, "", ""]).encode())
            await asyncio.gather(_copy(reader, site_writer), _copy(site_reader, writer))

    def _has_password(self, headers):
        expected = "Basic " + base64.b64encode(f"bot:{self.password}".encode()).decode()
        fields = (header.split(": ", 1) for header in headers)
        return any(name.lower() == "proxy-authorization" and value == expected for name, value in fields)

    def _context_for(self, host):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._ca.issue_cert(host).configure_cert(context)
        return context


def _refuse(writer, status):
    writer.write(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())


async def _copy(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
