"""The requests that never get a credential, whatever people would say."""

from http import HTTPStatus

import h11

from core.settings.credential_table import HTTPS_PORT
from core.settings.network import Address, is_same_host, parse_host
from sandboxes.network.addresses import is_private, looks_public
from sandboxes.network.messages import RefusalError, host_and_port
from sandboxes.network.policy import Route
from sandboxes.network.upstream import UpstreamProxy

_HTTP_PORT = 80


def name_of(address: Address) -> str:
    return host_and_port(*address).removesuffix(f":{HTTPS_PORT}")


def check_request(request: h11.Request, address: Address, has_tls: bool) -> None:
    headers = dict(request.headers)
    named = parse_host(headers.get(b"host", b"").decode("latin-1"))
    usual_port = HTTPS_PORT if has_tls else _HTTP_PORT
    # On a front end that several sites share, another name would lead to someone else's site.
    if not named or not is_same_host(named[0], address[0]) or (named[1] or usual_port) != address[1]:
        raise RefusalError(HTTPStatus.BAD_REQUEST, f"the Host header must be {name_of(address)}")
    if not request.target.startswith(b"/") or b"#" in request.target:
        raise RefusalError(HTTPStatus.BAD_REQUEST, "the request must name a path")
    if request.method.upper() in (b"TRACE", b"TRACK", b"CONNECT"):
        raise RefusalError(HTTPStatus.METHOD_NOT_ALLOWED, "that method is not passed on to the host of a credential")
    if headers.get(b"upgrade", b"h2c").lower() != b"h2c":  # A client that offers h2c can do without.
        reason = "a WebSocket to the host of a credential is not passed on, since its writes could not be held"
        raise RefusalError(HTTPStatus.NOT_IMPLEMENTED, reason)


def check_plain_http(address: Address, route: Route) -> None:
    """Otherwise a client could have the value cross the internet in clear, by dropping the s from https."""
    host, port = address
    is_inside = not looks_public(host) if isinstance(route, UpstreamProxy) else all(map(is_private, route))
    if port == HTTPS_PORT or not (is_inside or port == _HTTP_PORT):
        raise RefusalError(HTTPStatus.FORBIDDEN, f"{host_and_port(host, port)} has a credential, so it needs https")
