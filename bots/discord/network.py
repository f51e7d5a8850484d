"""Takes discord.py through a company's proxy, and tells a proxy's replies from Discord's own."""

from http import HTTPStatus

import aiohttp
from aiohttp.connector import Connection
from aiohttp.tracing import Trace
from yarl import URL

from core.errors import ChatUnavailableError
from core.settings.connection_failures import describe_refusal
from core.settings.proxies import proxy_for

# These mean the same whoever sends them.
_PLAIN_STATUSES = (HTTPStatus.NO_CONTENT, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.TOO_MANY_REQUESTS)


class NotDiscordError(ChatUnavailableError):
    """Something on the way has answered in Discord's place, so Discord itself has refused nothing."""

    def __init__(self, url: URL, status: int) -> None:
        cause = f"{url.host} sent something else (HTTP {status}). Check the proxy or firewall, and DISCORD_API_URL"
        if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED and (proxy := proxy_for(url)):
            cause = describe_refusal(proxy, url.host, status)
        super().__init__(f"Discord's API did not answer: {cause}")
        self.status = status


class ProxyConnector(aiohttp.TCPConnector):
    """discord.py takes one proxy for all its hosts, whereas NO_PROXY may list only some of them."""

    async def connect(
        self, req: aiohttp.ClientRequest, traces: list[Trace], timeout: aiohttp.ClientTimeout
    ) -> Connection:
        if proxy := proxy_for(req.url):
            req.update_proxy(URL(proxy), proxy_auth=None, proxy_headers=None)
        return await super().connect(req, traces, timeout)


def reply_checker() -> aiohttp.TraceConfig:
    """Returns a hook that raises `NotDiscordError`. discord.py would take any page for a result or a refusal."""
    hook = aiohttp.TraceConfig()
    hook.on_request_end.append(_check_reply)
    return hook


async def _check_reply(_session: object, _context: object, exchange: aiohttp.TraceRequestEndParams) -> None:
    reply = exchange.response
    is_gateway = "Upgrade" in exchange.headers
    if is_gateway or reply.status in _PLAIN_STATUSES or reply.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return
    if not await _is_from_discord(reply):
        reply.close()
        raise NotDiscordError(exchange.url, reply.status)


async def _is_from_discord(reply: aiohttp.ClientResponse) -> bool:
    """discord.py reads a result only if it has this very type. Each of Discord's refusals has a code."""
    try:
        body = await reply.json()
    except (aiohttp.ContentTypeError, ValueError):
        return False
    if reply.ok:
        return body is not None and reply.headers["Content-Type"] == "application/json"
    return isinstance(body, dict) and "code" in body
