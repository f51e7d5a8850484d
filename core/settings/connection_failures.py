"""Names the cause when a company's proxy or certificate authority is why a connection failed."""

import ssl
from collections.abc import Iterator
from http import HTTPStatus

import aiohttp
from yarl import URL

from core.settings.proxies import proxy_for


def explain_failure(error: BaseException, url: str | URL) -> str | None:
    """Returns the cause and the fix, or None if the error has another cause."""
    import httpx2  # It is slow to load, and only the clients of models and MCP servers use it.

    host = URL(url).host
    causes = list(_causes(error))
    for cause in causes:
        if type(cause) is ssl.SSLCertVerificationError:  # aiohttp wraps it in a subclass that lacks the reason.
            return (
                f"the certificate of {host} is not trusted ({cause.verify_message.removesuffix('.')}). "
                "If your network inspects TLS, set SSL_CERT_FILE to its CA's certificate"
            )
    proxy = proxy_for(url)
    if not proxy:
        return None
    for cause in causes:
        if isinstance(cause, aiohttp.ClientResponseError) and _is_from_proxy(cause):
            return describe_refusal(proxy, host, cause.status)
        if isinstance(cause, httpx2.ProxyError) and str(cause)[:3].isdigit():
            return describe_refusal(proxy, host, int(str(cause)[:3]))
        if isinstance(cause, aiohttp.ClientProxyConnectionError | httpx2.ConnectError):
            return describe_absence(proxy)
    return None


def describe_refusal(proxy: str, host: str | None, status: int) -> str:
    if status in (HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, HTTPStatus.UNAUTHORIZED):
        return (
            f"{_name(proxy)} wants a valid user and password (HTTP {status}). "
            "Put them in HTTPS_PROXY and HTTP_PROXY, as in http://USER:PASSWORD@HOST:PORT"
        )
    verb = "could not reach" if status >= HTTPStatus.INTERNAL_SERVER_ERROR else "refused"
    return f"{_name(proxy)} {verb} {host} (HTTP {status}). Have it allowed there, or list it in NO_PROXY"


def describe_absence(proxy: str) -> str:
    return f"{_name(proxy)} can't be reached. Check HTTPS_PROXY and HTTP_PROXY"


def _name(proxy: str) -> str:
    url = URL(proxy)
    return f"the proxy {url.host_subcomponent}:{url.port}"


def _is_from_proxy(error: aiohttp.ClientResponseError) -> bool:
    return isinstance(error, aiohttp.ClientHttpProxyError) or error.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
