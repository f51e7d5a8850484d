"""Stand-ins for a browser, which speak to the bot as its pages do."""

import asyncio
import secrets
from contextlib import suppress

import aiohttp
from yarl import URL

from tests.support import until

# An app that tells what it was sent, and answers with the headers that the query names.
APP = r"""
import http.server, json, socket, sys, time, urllib.parse
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_GET(self):
        query = urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = json.dumps({"path": self.path, "headers": dict(self.headers), "size": len(body)}).encode()
        self.send_response(302 if "Location" in dict(query) else 200)
        for name, value in query:
            self.send_header(name, value)
        self.send_header("Content-Length", len(reply) + (self.path in ("/stream", "/half")))
        self.end_headers()
        self.wfile.write(reply)
        self.close_connection = self.path == "/half"
    do_POST = do_GET
class Server(http.server.ThreadingHTTPServer):
    address_family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
    request_queue_size = 128
    def server_bind(self):
        self.socket.bind(self.server_address)
Server((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
"""


class TerminalPage:
    def __init__(self, link, browser=None, port=None):
        self.url = URL(link)
        self.browser = browser or secrets.token_hex()
        self.view = {}
        self.messages = 0
        self.draws = True
        self.has_changed = asyncio.Event()
        self._port = port or self.url.port

    async def __aenter__(self):
        self._session = aiohttp.ClientSession()
        address = f"http://127.0.0.1:{self._port}/terminal/socket"
        self.socket = await self._session.ws_connect(address, origin=str(self.url.origin()))
        await self.socket.send_json({"token": self.url.fragment, "browser": self.browser})
        self._reading = asyncio.create_task(self._read())
        await until(lambda: "row0" in self.view or self.is_closed)
        return self

    async def __aexit__(self, *_):
        self._reading.cancel()
        await self._session.close()

    @property
    def is_closed(self):
        return self._reading.done()

    @property
    def text(self):
        rows = (self.view.get(f"row{number}", ()) for number in range(36))
        return "\n".join("".join(piece[0] for piece in row).rstrip() for row in rows)

    @property
    def people(self):
        return self.view["people"]

    async def send(self, kind, text=""):
        await self.socket.send_json({"type": kind, "text": text})

    async def take_keyboard(self):
        await self.send("take")
        await until(lambda: self.people["youType"])

    async def shows(self, text):
        await until(lambda: text in self.text)

    async def refusal(self):
        await until(lambda: self.is_closed)
        return self.view["refusal"]["title"]

    async def _read(self):
        async for message in self.socket:
            self.view |= message.json()
            self.messages += 1
            self.has_changed.set()
            with suppress(ConnectionError):
                if self.draws:
                    await self.send("drawn")


class PreviewPage:
    def __init__(self, link):
        self.url = URL(link)
        self.origin = str(self.url.origin())
        self.cookie = ""

    async def __aenter__(self):
        self.session = aiohttp.ClientSession(f"http://127.0.0.1:{self.url.port}", cookie_jar=aiohttp.DummyCookieJar())
        return self

    async def __aexit__(self, *_):
        await self.session.close()

    async def open(self, token=None):
        response = await self.request(self.url.path, "POST", data=token or self.url.fragment)
        self.cookie = response.headers.get("Set-Cookie", self.cookie).partition(";")[0]
        return response

    async def request(self, path, method="GET", headers=None, **options):
        headers = {"Host": self.url.authority, "Cookie": self.cookie, **(headers or {})}
        return await self.session.request(method, path, headers=headers, allow_redirects=False, **options)

    async def once_it_answers(self):
        async def answers():
            async with await self.request("/") as response:
                return response.status == 200

        await until(answers, every=0.05)
