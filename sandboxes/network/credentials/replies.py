"""Passes a server's response on to the sandbox, or answers in the server's place."""

import json
import zlib
from collections.abc import Iterator
from http import HTTPStatus

import h11

from sandboxes.network.credentials import git
from sandboxes.network.credentials.peer import Peer
from sandboxes.network.credentials.scrubbing import Scrubber
from sandboxes.network.messages import RefusalError
from sandboxes.network.relaying import CHUNK_BYTES

_OF_ONE_CONNECTION = {b"connection", b"keep-alive", b"transfer-encoding", b"trailer", b"upgrade", b"alt-svc"}
_GZIP_OR_ZLIB = 47


async def relay_response(response: h11.Response, server: Peer, client: Peer, scrubber: Scrubber) -> None:
    encoding = b", ".join(value for name, value in response.headers if name == b"content-encoding").lower()
    if encoding not in (b"", b"identity", b"gzip", b"deflate"):
        reason = "the server compressed its reply in a way that can't be checked for the credential"
        raise RefusalError(HTTPStatus.BAD_GATEWAY, reason)
    inflater = _Inflater() if encoding in (b"gzip", b"deflate") else None
    await client.send(_head_for_client(response, scrubber, is_inflated=inflater is not None))
    while isinstance(event := await server.receive(), h11.Data):
        for data in inflater.inflate(event.data) if inflater else [event.data]:
            if piece := scrubber.piece(data):
                await client.send(h11.Data(piece))
    if inflater and inflater.is_cut_short:
        raise h11.RemoteProtocolError("the compressed reply is cut short")
    if rest := scrubber.rest():
        await client.send(h11.Data(rest))
    await client.send(h11.EndOfMessage())


async def refuse(client: Peer, refusal: RefusalError, push: git.Push | None = None) -> None:
    """The body is in the form that gh and most API clients show."""
    if push:
        status, kind, body = HTTPStatus.OK, git.PUSH_RESULT_TYPE, git.rejection(push, refusal.status_text)
    else:
        message = json.dumps({"message": f"shellhand's proxy: {refusal}"})
        status, kind, body = refusal.status, b"application/json", f"{message}\n".encode()
    headers = [(b"Content-Type", kind), (b"Content-Length", b"%d" % len(body)), (b"Connection", b"close")]
    await client.send(h11.Response(status_code=status, reason=refusal.status_text, headers=headers))
    await client.send(h11.Data(body), h11.EndOfMessage())


def _head_for_client(response: h11.Response, scrubber: Scrubber, is_inflated: bool) -> h11.Response:
    dropped = set(_OF_ONE_CONNECTION)
    if is_inflated:
        dropped.add(b"content-encoding")
    if is_inflated or any(name == b"transfer-encoding" for name, _ in response.headers):
        dropped.add(b"content-length")
    headers = [
        (name, scrubber.whole(value))
        for name, value in response.headers.raw_items()
        if name.lower() not in dropped and scrubber.whole(name) == name
    ]
    return h11.Response(status_code=response.status_code, reason=scrubber.whole(response.reason), headers=headers)


class _Inflater:
    """A server may compress its reply although it was asked not to."""

    def __init__(self) -> None:
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
        self.is_cut_short = False

    def inflate(self, data: bytes) -> Iterator[bytes]:
        try:
            while True:
                if self._stream.eof:  # A gzip file may have several members.
                    self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
                yield (piece := self._stream.decompress(data, CHUNK_BYTES))
                self.is_cut_short = not self._stream.eof
                data = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
                if not data and (self._stream.eof or not piece):
                    return
        except zlib.error as error:
            raise h11.RemoteProtocolError(str(error)) from None
