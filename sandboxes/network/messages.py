"""The HTTP that the proxy itself reads and writes: the head of a request, and its own responses."""

import re
from contextlib import suppress
from http import HTTPStatus
from typing import Self

import h11
from yarl import URL

END_OF_HEAD = b"\r\n\r\n"
TUNNEL_ESTABLISHED = b"HTTP/1.1 200 Connection established" + END_OF_HEAD

_MAX_STATUS_TEXT = 900
_UNFORWARDED_HEADERS = (b"host", b"connection", b"keep-alive")


class RefusalError(Exception):
    """The proxy answers this request itself, with an error."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.is_reported = False

    @property
    def status_text(self) -> bytes:
        """The reason is in the status line too, since that is all that most programs show."""
        return re.sub("[^ -~]", "?", f"shellhand's proxy: {self}")[:_MAX_STATUS_TEXT].encode()

    def response(self) -> bytes:
        body = self.status_text + b"\n"
        headers = [("Connection", "close"), ("Content-Length", str(len(body)))]
        if self.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:  # git sends its login only when it is asked.
            headers.append(("Proxy-Authenticate", 'Basic realm="shellhand"'))
        head = h11.Response(status_code=self.status, reason=self.status_text, headers=headers)
        return h11.Connection(h11.SERVER).send(head) + body


class ProxyRequest:
    """A CONNECT, or a request for an absolute http:// URL."""

    def __init__(self, head: bytes) -> None:
        """Raises `RefusalError` for anything else."""
        self._parser = h11.Connection(h11.SERVER)
        try:
            self._request = self._parse(head)
            self.is_tunnel = self._request.method == b"CONNECT"
            target = self._request.target.decode("ascii")
            self.url = URL(f"https://{target}" if self.is_tunnel else target, encoded=True)
            if not self.url.raw_host or not self.url.port or not (self.is_tunnel or self.url.scheme == "http"):
                raise ValueError(target)
        except (h11.RemoteProtocolError, ValueError):
            raise RefusalError(HTTPStatus.BAD_REQUEST, "that is not a proxy request") from None
        self.host = str(self.url.raw_host).lower()
        self.port = self.url.port
        self.asks_for_an_echo = self._request.method.upper() == b"TRACE"
        self.login = dict(self._request.headers).get(b"proxy-authorization", b"").rpartition(b" ")[2]
        self._is_chunked = any(name == b"transfer-encoding" for name, _ in self._request.headers)

    @classmethod
    def tunnel_to(cls, host: str, port: int) -> Self:
        return cls(f"CONNECT {host_and_port(host, port)} HTTP/1.1".encode() + END_OF_HEAD)

    def head_for_host(self) -> bytes:
        return b"\r\n".join(self._lines(self.url.raw_path_qs)) + END_OF_HEAD

    def head_for_proxy(self, authorization: bytes | None) -> bytes:
        target = host_and_port(self.host, self.port)
        if self.is_tunnel:
            lines = [f"CONNECT {target} HTTP/1.1".encode(), f"Host: {target}".encode()]
        else:
            lines = self._lines(f"http://{target}{self.url.raw_path_qs}")
        if authorization:
            lines.append(b"Proxy-Authorization: " + authorization)
        return b"\r\n".join(lines) + END_OF_HEAD

    def body_in(self, data: bytes) -> bytes:
        """Returns the part of the client's next bytes that is this request's body.

        What follows the body is dropped. Another proxy would take it for a request, which nothing here has checked.
        """
        if self._parser.their_state is not h11.SEND_BODY:
            return b""
        self._parser.receive_data(data)
        pieces = []
        with suppress(h11.RemoteProtocolError):
            while isinstance(event := self._parser.next_event(), h11.Data):
                pieces.append(b"%x\r\n%s\r\n" % (len(event.data), event.data) if self._is_chunked else event.data)
            if self._is_chunked and isinstance(event, h11.EndOfMessage):
                pieces.append(b"0" + END_OF_HEAD)
        return b"".join(pieces)

    def _parse(self, head: bytes) -> h11.Request:
        # h11 insists on a Host header. Some clients leave it out of a CONNECT, and a proxy goes by the target anyway.
        if b"\r\nhost:" not in head.lower():
            head = head.replace(b"\r\n", b"\r\nHost:\r\n", 1)
        self._parser.receive_data(head)
        request = self._parser.next_event()
        assert isinstance(request, h11.Request)  # h11 raises if a complete head is not a request.
        return request

    def _lines(self, target: str) -> list[bytes]:
        """The response is relayed as it is, so the host must see the client's HTTP version. h11 writes only 1.1."""
        lines = [
            b"%s %s HTTP/%s" % (self._request.method, target.encode(), self._request.http_version),
            b"Host: %s" % self.url.raw_authority.rpartition("@")[2].encode(),
        ]
        for name, value in self._request.headers.raw_items():
            if self._is_forwarded(name.lower()):
                lines.append(b"%s: %s" % (name, value))
        lines.append(b"Connection: close")  # The client's next request then comes back to be checked.
        return lines

    def _is_forwarded(self, header: bytes) -> bool:
        if header == b"content-length":
            return not self._is_chunked
        return header not in _UNFORWARDED_HEADERS and not header.startswith(b"proxy-")


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
