"""The proxy's connection to the real host of a credential."""

import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus

import h11

from sandboxes.network.certificates import client_context
from sandboxes.network.credentials.classifying import Received
from sandboxes.network.credentials.peer import BROKEN, Peer, Wire
from sandboxes.network.credentials.swap import Headers
from sandboxes.network.dialling import Streams
from sandboxes.network.messages import RefusalError

Dial = Callable[[], Awaitable[Streams]]

_SET_HERE = {
    *(b"accept-encoding", b"connection", b"content-length", b"expect", b"http2-settings", b"keep-alive", b"te"),
    *(b"proxy-authorization", b"proxy-connection", b"trailer", b"transfer-encoding", b"upgrade"),
    # With these, some servers take it for another request.
    *(b"x-forwarded-host", b"x-original-url", b"x-rewrite-url"),
}


class ServerEnd:
    def __init__(self, host: str, dial: Dial, has_tls: bool) -> None:
        self._host = host
        self._dial = dial
        self._has_tls = has_tls
        self._peer: Peer | None = None

    async def send(self, received: Received, headers: Headers, is_write: bool) -> tuple[h11.Response, Peer]:
        """Returns the head of the response, and where to read its body. Raises `RefusalError`.

        A write gets a new connection. If an old one turned out to be closed, it would not be safe to try again.
        """
        if self._peer and not is_write and self._peer.start_next_request():
            with suppress(*BROKEN):
                return await _exchange(self._peer, received, headers), self._peer
        peer = await self._connect()
        try:
            return await _exchange(peer, received, headers), peer
        except BROKEN:
            outcome = ", so it may or may not have carried the request out" if is_write else ""
            raise RefusalError(HTTPStatus.BAD_GATEWAY, f"{self._host} gave no valid answer{outcome}") from None

    def close(self) -> None:
        if self._peer:
            self._peer.close()

    async def _connect(self) -> Peer:
        self.close()
        self._peer = Peer(Wire(*await self._dial()), h11.CLIENT)
        try:
            if self._has_tls:
                await self._peer.start_tls(client_context(), self._host)
        except ssl.SSLCertVerificationError as error:
            reason = (
                f"the certificate of {self._host} is not trusted ({error.verify_message.removesuffix('.')}), "
                "so nothing was sent. If its CA is the team's own, set SSL_CERT_FILE for the bot"
            )
            raise RefusalError(HTTPStatus.BAD_GATEWAY, reason) from None
        except BROKEN:
            raise RefusalError(HTTPStatus.BAD_GATEWAY, f"{self._host} did not start TLS, so nothing was sent") from None
        return self._peer


async def _exchange(peer: Peer, received: Received, headers: Headers) -> h11.Response:
    sent = [(name, value) for name, value in headers if name.lower() not in _SET_HERE]
    sent.append((b"Accept-Encoding", b"identity"))
    if received.header("content-length") or received.header("transfer-encoding"):
        sent.append((b"Content-Length", b"%d" % received.body.size))
    await peer.send(h11.Request(method=received.method, target=received.target, headers=sent))
    for chunk in received.body.chunks():
        await peer.send(h11.Data(chunk))
    await peer.send(h11.EndOfMessage())
    while isinstance(event := await peer.receive(), h11.InformationalResponse):
        pass
    if not isinstance(event, h11.Response):
        raise ConnectionError
    return event
