"""Passes a sandbox's request on to the company's proxy, and keeps that proxy's password out of the sandbox."""

import asyncio
import base64
import re
import ssl
from collections.abc import Callable
from http import HTTPStatus

from yarl import URL

from core.settings.connection_failures import describe_absence, describe_refusal
from sandboxes.network.certificates import client_context
from sandboxes.network.messages import END_OF_HEAD, TUNNEL_ESTABLISHED, ProxyRequest, RefusalError

_TUNNEL_SECONDS = 70  # Squid tries a host for a minute, and its own answer then says more.
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] (\d{3})")
_SQUIDS_OWN_PAGE = b"\r\nx-squid-error:"  # In some releases, such a page quotes the password.


class UpstreamError(RefusalError):
    """The company's proxy did not pass the request on."""


class UpstreamProxy:
    def __init__(self, url: str) -> None:
        self._url = URL(url)
        self.host = self._url.raw_host or ""
        self.port = self._url.port or 0

    async def send(self, request: ProxyRequest, writer: asyncio.StreamWriter) -> None:
        if self._url.scheme == "https":
            try:
                await writer.start_tls(client_context(), server_hostname=self.host)
            except OSError as error:
                raise self.absence(error) from None
        writer.write(request.head_for_proxy(self._authorization()))

    async def relay_head(
        self, request: ProxyRequest, reader: asyncio.StreamReader, write: Callable[[bytes], None]
    ) -> None:
        """Passes on the head of the response, and any "100 Continue" before it. Raises if the proxy has refused."""
        status: int = HTTPStatus.CONTINUE
        while status < HTTPStatus.OK:
            status, head = await self._read_head(request, reader)
            write(head)

    def absence(self, error: OSError | None = None) -> UpstreamError:
        reason = describe_absence(str(self._url))
        if isinstance(error, ssl.SSLCertVerificationError):
            reason += ", and that SSL_CERT_FILE holds the CA of its certificate"
        return UpstreamError(HTTPStatus.BAD_GATEWAY, reason)

    async def _read_head(self, request: ProxyRequest, reader: asyncio.StreamReader) -> tuple[int, bytes]:
        """Returns the status of the next response, and the head that the sandbox should get for it."""
        try:
            async with asyncio.timeout(_TUNNEL_SECONDS if request.is_tunnel else None):
                head = await reader.readuntil(END_OF_HEAD)
        except (OSError, EOFError, asyncio.LimitOverrunError):
            raise self.absence() from None
        status_line = _STATUS_LINE.match(head)
        if not status_line:
            raise self.absence()
        status = int(status_line[1])
        if request.is_tunnel and status // 100 == 2:
            return status, TUNNEL_ESTABLISHED
        if request.is_tunnel or status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED or _SQUIDS_OWN_PAGE in head.lower():
            ours = HTTPStatus.FORBIDDEN if status == HTTPStatus.FORBIDDEN else HTTPStatus.BAD_GATEWAY
            raise UpstreamError(ours, describe_refusal(str(self._url), request.host, status))
        return status, head

    def _authorization(self) -> bytes | None:
        if not self._url.user and not self._url.password:
            return None
        return b"Basic " + base64.b64encode(f"{self._url.user or ''}:{self._url.password or ''}".encode())
