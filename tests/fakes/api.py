"""A team's own API, which takes one token and is careless with it."""

import asyncio
import base64
import gzip
import hashlib
import ssl
from typing import NamedTuple

from aiohttp import web

from tests.fakes.server import LoopbackServer

TOKEN = "real-0rders/t0ken+7f3a9c41d2"
CURL = 'curl -sS -H "Authorization: Bearer $API_TOKEN"'


class Seen(NamedTuple):
    method: str
    target: str
    headers: dict
    body: bytes


class FakeApi(LoopbackServer):
    def __init__(self, ca=None, name="localhost"):
        self.name = name
        self.requests = []
        self.goes_on = asyncio.Event()
        if ca:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            ca.issue_cert(name).configure_cert(self.tls)

    @property
    def address(self):
        return f"{self.name}:{self.port}"

    @property
    def url(self):
        return f"{'https' if self.tls else 'http'}://{self.address}"

    @property
    def writes(self):
        return [f"{seen.method} {seen.target}" for seen in self.requests if seen.method != "GET"]

    def toml(self, writes="ask"):
        """Returns the end of `[defaults]`, and the credential's table."""
        table = f'env = "API_TOKEN"\nhosts = ["{self.address}"]\nwrites = "{writes}"\n'
        return f'credentials = ["orders"]\n[credentials.orders]\n{table}'

    def routes(self):
        return [web.route("*", "/{path:.*}", self._serve)]

    async def _serve(self, request):
        body = await request.read()
        self.requests.append(Seen(request.method, request.raw_path, dict(request.headers), body))
        login = request.headers.get("Authorization", "")
        plain = base64.b64decode(login[6:]).decode() if login.startswith("Basic ") else login
        if TOKEN not in plain:
            return web.Response(status=401, text="who are you?", headers={"WWW-Authenticate": 'Basic realm="api"'})
        match request.path:
            case "/echo":
                return web.Response(text=f"{login} {plain}", headers={"X-Echo": login}, reason=f"OK {plain}")
            case "/echo/gzip":
                return web.Response(body=gzip.compress(plain.encode()), headers={"Content-Encoding": "gzip"})
            case "/gzip":
                members = gzip.compress(b"one " * 50_000) + gzip.compress(b"two")
                return web.Response(
                    body=members[: -int(request.query["cut"]) or None], headers={"Content-Encoding": "gzip"}
                )
            case "/echo/brotli":
                return web.Response(body=plain.encode()[::-1], headers={"Content-Encoding": "br"})
            case "/echo/slowly":
                return await self._stream(request, [bytes([byte]) for byte in plain.encode()])
            case "/events":
                return await self._stream(request, [b"first\n", self.goes_on, b"second\n"])
            case "/redirect":
                raise web.HTTPTemporaryRedirect(request.query["to"])
            case "/simple/":
                return web.Response(text="<html></html>", content_type="text/html")
        return web.Response(text=f"done {hashlib.sha256(body).hexdigest()}" if body else "done")

    async def _stream(self, request, pieces):
        response = web.StreamResponse()
        await response.prepare(request)
        for piece in pieces:
            await (piece.wait() if isinstance(piece, asyncio.Event) else response.write(piece))
            await asyncio.sleep(0.002)  # Each piece should arrive by itself.
        return response
