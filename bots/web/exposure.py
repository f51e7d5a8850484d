"""Tells the requests that come from outside, once `PORT` is open to them."""

from aiohttp import web
from yarl import URL

from core.settings.environment import Settings
from core.settings.network import is_own_host
from sandboxes.network.addresses import is_public

_ADDED_BY_PROXIES = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP", "Via")


def is_from_outside(request: web.Request, settings: Settings) -> bool:
    """Anyone can send any Host header, so the name is only one of the signs."""
    public_host = URL(settings.public_url).raw_host or ""
    named_host = request.host.lower().rpartition("]")[0][1:] or request.host.lower().partition(":")[0]
    if named_host.removesuffix(".") == public_host and not is_own_host(public_host):
        return True
    if settings.browser_addresses and settings.browser_addresses.is_under_wildcard(request.host):
        return True
    is_relayed = any(name in request.headers for name in _ADDED_BY_PROXIES)
    return is_relayed or is_public((request.remote or "::1").partition("%")[0])
