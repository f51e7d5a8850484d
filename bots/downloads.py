"""Downloads an attachment from a platform's own file hosts, and from nowhere else."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

import aiohttp
from yarl import URL

from core.errors import ChatError, ChatUnavailableError
from core.settings.connection_failures import explain_failure
from core.settings.proxies import proxy_for

_MAX_REDIRECTS = 5
_TIMEOUT = aiohttp.ClientTimeout(total=300, sock_read=30)


@asynccontextmanager
async def download(
    address: str, hosts: Sequence[str], api_base: str, headers: Mapping[str, str]
) -> AsyncIterator[aiohttp.ClientResponse]:
    """The headers may hold a token, so the host of each redirect is checked too."""
    url = URL()
    try:
        url = URL(address)
        async with aiohttp.ClientSession(timeout=_TIMEOUT) as session:
            for _ in range(_MAX_REDIRECTS):
                if not _is_platform_url(url, hosts, api_base):
                    raise ChatError("it is not stored on the platform's own file host")
                async with session.get(url, headers=headers, allow_redirects=False, proxy=proxy_for(url)) as response:
                    if response.status == 200:
                        yield response
                        return
                    if "Location" not in response.headers:
                        raise _status_error(response.status)
                    url = url.join(URL(response.headers["Location"]))
            raise ChatError("its download was redirected too often")
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        cause = explain_failure(error, url) or str(error) or "timed out"
        raise ChatUnavailableError(f"its download failed ({cause})") from error


def _is_platform_url(url: URL, hosts: Sequence[str], api_base: str) -> bool:
    if url.scheme == "https" and url.port == 443 and url.host in hosts:
        return True
    return url.absolute and url.origin() == URL(api_base).origin()


def _status_error(status: int) -> ChatError | ChatUnavailableError:
    message = f"its download failed (HTTP {status})"
    return ChatUnavailableError(message) if status == 429 or status >= 500 else ChatError(message)
