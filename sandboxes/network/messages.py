"""The HTTP that the proxy itself reads and writes: the head of a request, and its own responses."""

from dataclasses import dataclass
from http import HTTPStatus

import h11
from yarl import URL

END_OF_HEAD = b"\r\n\r\n"
TUNNEL_ESTABLISHED = b"HTTP/1.1 200 Connection established" + END_OF_HEAD

_UNFORWARDED_HEADERS = (b"host", b"connection", b"keep-alive")


class RefusalError(Exception):
    """The proxy answers this request itself, with an error."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self._status = status

    def response(self) -> bytes:
        # The reason is in the status line too, since that is all that most programs show.
        reason = f"shellhand's proxy: {self}".encode("ascii", "replace")
        body = reason + b"\n"
        headers = [("Connection", "close"), ("Content-Length", str(len(body)))]
        head = h11.Response(status_code=self._status, reason=reason, headers=headers)
        return h11.Connection(h11.SERVER).send(head) + body


@dataclass(frozen=True)
class ProxyRequest:
    host: str
    port: int
    upstream_head: bytes | None  # The head to send to the host. A tunnel has none.


def parse_request(head: bytes) -> ProxyRequest:
    """Reads a CONNECT, or a request for an absolute http:// URL. Raises `RefusalError` for anything else."""
    try:
        request = _parse_head(head)
        is_tunnel = request.method == b"CONNECT"
        target = request.target.decode("ascii")
        url = URL(f"https://{target}" if is_tunnel else target, encoded=True)
        if not url.raw_host or not url.port or not (is_tunnel or url.scheme == "http"):
            raise ValueError(target)
    except (h11.RemoteProtocolError, ValueError):
        raise RefusalError(HTTPStatus.BAD_REQUEST, "that is not a proxy request") from None
    upstream_head = None if is_tunnel else _upstream_head(request, url)
    return ProxyRequest(url.raw_host.lower(), url.port, upstream_head)


def _parse_head(head: bytes) -> h11.Request:
    # h11 insists on a Host header. Some clients leave it out of a CONNECT, and a proxy goes by the target anyway.
    if b"\r\nhost:" not in head.lower():
        head = head.replace(b"\r\n", b"\r\nHost:\r\n", 1)
    parser = h11.Connection(h11.SERVER)
    parser.receive_data(head)
    request = parser.next_event()
    assert isinstance(request, h11.Request)  # h11 raises if a complete head is not a request.
    return request


def _upstream_head(request: h11.Request, url: URL) -> bytes:
    """Returns the request's head as its host should get it.

    The response is relayed untouched, so the host must see the client's own HTTP version. h11 writes only 1.1.
    """
    host_and_port = url.raw_authority.rpartition("@")[2]
    lines = [
        b"%s %s HTTP/%s" % (request.method, url.raw_path_qs.encode(), request.http_version),
        b"Host: %s" % host_and_port.encode(),
    ]
    for name, value in request.headers.raw_items():
        if _is_forwarded(name.lower()):
            lines.append(b"%s: %s" % (name, value))
    lines.append(b"Connection: close")  # The client's next request then comes back to be checked.
    return b"\r\n".join(lines) + END_OF_HEAD


def _is_forwarded(header: bytes) -> bool:
    return header not in _UNFORWARDED_HEADERS and not header.startswith(b"proxy-")
