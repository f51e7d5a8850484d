"""What `doctor` says about the addresses of the terminal's page and of previews."""

import socket
from collections.abc import Iterator

import aiohttp
from yarl import URL

from core.errors import SettingsError
from core.settings.browser_addresses import OPENING_PATH, BrowserAddresses, is_local, new_site
from core.settings.proxies import proxy_for

_SECONDS = 5


def address_warnings(addresses: BrowserAddresses) -> Iterator[str]:
    named = {"SHELLHAND_PUBLIC_URL": addresses.public_url, "SHELLHAND_PREVIEW_URL": addresses.preview_url}
    for name, url in named.items():
        if url.startswith("http:") and not is_local(url):
            yield f"{name} is plain HTTP, so anyone on the way can read and take over a link. Use https://"
    if addresses.lacks_public_previews:
        yield "previews open only on this machine. Set SHELLHAND_PREVIEW_URL, as in https://*.previews.example.com"


async def check_addresses(addresses: BrowserAddresses, port: int) -> str:
    found = f"the terminal is at {addresses.public_url}terminal, and previews at {addresses.preview_url}"
    if not _is_serving(port):
        return f"{found}. Run this again beside `shellhand serve`, to try those addresses"
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=_SECONDS)) as session:
        await _try_terminal(session, addresses)
        if not is_local(addresses.preview_url):  # Browsers know where *.localhost is, but not every resolver does.
            await _try_previews(session, addresses)
    return f"{found}, and they answer"


def _is_serving(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def _try_terminal(session: aiohttp.ClientSession, addresses: BrowserAddresses) -> None:
    url = URL(addresses.public_url) / "terminal/socket"
    try:
        async with session.ws_connect(url, origin=addresses.origin, proxy=proxy_for(url)):
            pass
    except (aiohttp.ClientError, TimeoutError) as error:
        raise SettingsError(
            f"no WebSocket opens at {url} ({_cause(error)}). Check SHELLHAND_PUBLIC_URL, and that the proxy passes "
            "the Upgrade header on."
        ) from None


async def _try_previews(session: aiohttp.ClientSession, addresses: BrowserAddresses) -> None:
    url = URL(addresses.preview_origin(new_site()) + OPENING_PATH)
    try:
        async with session.get(url, proxy=proxy_for(url), allow_redirects=False, raise_for_status=True):
            pass
    except (aiohttp.ClientError, TimeoutError) as error:
        raise SettingsError(
            f"{addresses.preview_url} does not lead to the bot ({_cause(error)}). It needs a wildcard in DNS and in "
            "the certificate, and a proxy that passes the Host header on."
        ) from None


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientResponseError):
        return f"HTTP {error.status}"
    return str(error) or "no answer in time"
