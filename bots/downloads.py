"""Fetching an attachment from a platform's own file hosts, and from nowhere else."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

import aiohttp
from yarl import URL

from core.errors import ChatError, ChatUnavailableError

_MOST_REDIRECTS = 5


@asynccontextmanager
async def download(
    address: str, hosts: Sequence[str], api_base: str, headers: Mapping[str, str]
) -> AsyncIterator[aiohttp.ClientResponse]:
    """The headers may hold a token, so each redirect is checked as the first address is."""
    try:
        url = URL(address)
        async with aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=300, sock_read=30), trust_env=True
        ) as session:
            for _ in range(_MOST_REDIRECTS):
                is_the_platforms = url.scheme == "https" and url.port == 443 and url.host in hosts
                if not (is_the_platforms or (url.absolute and url.origin() == URL(api_base).origin())):
                    raise ChatError("it is not stored on the platform's own file host")
                async with session.get(url, headers=headers, allow_redirects=False) as response:
                    if response.status == 200:
                        yield response
                        return
                    if "Location" not in response.headers:
                        failure = (
                            ChatUnavailableError if response.status == 429 or response.status >= 500 else ChatError
                        )
                        raise failure(f"its download failed (HTTP {response.status})")
                    url = url.join(URL(response.headers["Location"]))
            raise ChatError("its download was redirected too often")
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise ChatUnavailableError(f"its download failed ({str(error) or 'timed out'})") from error
