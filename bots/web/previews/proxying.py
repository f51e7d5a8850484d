"""Passes one request or WebSocket on to the app, and streams its answer back."""

from contextlib import suppress

import aiohttp
from aiohttp import WSMsgType, web
from yarl import URL

from bots.web.previews.connector import SandboxConnector
from bots.web.previews.headers import Translation
from bots.web.racing import first_to_end
from sandboxes.client.windows import Windows

Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse

_MAX_MESSAGE_BYTES = 2**24
_MAX_HEADER_BYTES = 2**16
_PING_SECONDS = 30  # Many proxies close a socket that is silent for a minute.
_HAS_NO_TYPE = web.ResponseKey("has_no_type", bool)
_UNSENDABLE_CODES = (1005, 1006, 1015)  # These only describe how a socket has ended.


class App:
    """The web server behind one preview."""

    def __init__(self, windows: Windows, translation: Translation) -> None:
        self._translation = translation
        self._session = aiohttp.ClientSession(
            connector=SandboxConnector(windows, translation.port),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            timeout=aiohttp.ClientTimeout(),
            max_field_size=_MAX_HEADER_BYTES,
        )

    async def close(self) -> None:
        await self._session.close()

    async def answer(self, request: web.Request) -> web.StreamResponse:
        """Raises `SandboxError` or `aiohttp.ClientError`, but only while the browser has been sent nothing."""
        url = URL(f"http://localhost:{self._translation.port}{request.rel_url.raw_path_qs}", encoded=True)
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return await self._pass_socket(request, url)
        return await self._pass_request(request, url)

    async def _pass_request(self, request: web.Request, url: URL) -> web.StreamResponse:
        headers = self._translation.for_app(request.headers)
        if headers.popall("Content-Encoding", None):  # aiohttp has unpacked the body.
            headers.popall("Content-Length", None)
        body = request.content if request.body_exists else None
        async with self._session.request(
            request.method, url, headers=headers, data=body, allow_redirects=False
        ) as reply:
            response = web.StreamResponse(status=reply.status, headers=self._translation.for_browser(reply.headers))
            response[_HAS_NO_TYPE] = "Content-Type" not in reply.headers
            try:
                await response.prepare(request)
                async for chunk in reply.content.iter_any():
                    await response.write(chunk)
            except (aiohttp.ClientError, ConnectionError):
                cut_off(request)
            return response

    async def _pass_socket(self, request: web.Request, url: URL) -> web.StreamResponse:
        offered = request.headers.get("Sec-WebSocket-Protocol", "").replace(",", " ").split()
        headers = self._translation.for_app(request.headers)
        async with self._session.ws_connect(
            url, protocols=offered, headers=headers, max_msg_size=_MAX_MESSAGE_BYTES
        ) as far:
            chosen = [far.protocol] if far.protocol else []
            near = web.WebSocketResponse(protocols=chosen, heartbeat=_PING_SECONDS, max_msg_size=_MAX_MESSAGE_BYTES)
            await near.prepare(request)
            code = await first_to_end(_copy_messages(near, far), _copy_messages(far, near))
            for socket in (near, far):
                await socket.close(code=code)
        return near


async def drop_default_type(_request: web.Request, response: web.StreamResponse) -> None:
    """aiohttp gives an answer with no type one that has a browser download it."""
    if response.get(_HAS_NO_TYPE):
        response.headers.popall("Content-Type", None)


def cut_off(request: web.Request) -> None:
    """The browser must not take half an answer for a whole one."""
    if request.transport:
        request.transport.close()


async def _copy_messages(source: Socket, target: Socket) -> int:
    """Returns the code to close both with."""
    with suppress(ConnectionError):
        async for message in source:
            if message.type is WSMsgType.TEXT:
                await target.send_str(message.data)
            elif message.type is WSMsgType.BINARY:
                await target.send_bytes(message.data)
    code = source.close_code
    return code if code and code not in _UNSENDABLE_CODES else aiohttp.WSCloseCode.GOING_AWAY
