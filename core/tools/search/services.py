"""The web search services. The bot calls them itself, so that no key enters a sandbox."""

import asyncio
from typing import Any

import aiohttp

from core.errors import SearchError
from core.ports.search import SearchHit
from core.settings.connection_failures import explain_failure
from core.settings.environment import Settings
from core.settings.proxies import proxy_for
from core.text.cutting import clip

_MAX_HITS = 5
_TIMEOUT_SECONDS = 20


class WebSearch:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def __call__(self, query: str) -> list[SearchHit]:
        services = {"ddgs": self._ddgs, "searxng": self._searxng, "serper": self._serper}
        service = services[self._settings.search_service]
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                return await service(self._settings.masker.hide(query))
        except TimeoutError:
            raise SearchError(f"the service did not answer within {_TIMEOUT_SECONDS} seconds") from None

    async def _ddgs(self, query: str) -> list[SearchHit]:
        return _read_hits(await asyncio.to_thread(_query_ddgs, query), "href", "body")

    async def _searxng(self, query: str) -> list[SearchHit]:
        refusal_hint = "Its settings.yml needs json under search.formats"
        found = await self._fetch("GET", refusal_hint, params={"q": query, "format": "json"})
        return _read_hits(found.get("results"), "url", "content")

    async def _serper(self, query: str) -> list[SearchHit]:
        assert self._settings.shellhand_search_key
        headers = {"X-API-KEY": self._settings.shellhand_search_key.get_secret_value()}
        found = await self._fetch(
            "POST", "Check SHELLHAND_SEARCH_KEY", headers=headers, json={"q": query, "num": _MAX_HITS}
        )
        return _read_hits(found.get("organic"), "link", "snippet")

    async def _fetch(self, method: str, refusal_hint: str, **options: Any) -> dict[str, Any]:
        base = self._settings.shellhand_search_url or "https://google.serper.dev/"
        url = f"{base.removesuffix('/').removesuffix('/search')}/search"
        try:
            async with (
                aiohttp.ClientSession(proxy=proxy_for(url)) as session,
                session.request(method, url, allow_redirects=method == "GET", **options) as response,
            ):
                if response.status in (401, 403):
                    raise SearchError(f"HTTP {response.status}. {refusal_hint}")
                if response.status != 200:
                    raise SearchError(f"HTTP {response.status}")
                return dict(await response.json(content_type=None))
        except aiohttp.ClientError as error:
            cause = explain_failure(error, url) or f"the service can't be reached ({type(error).__name__})"
            raise SearchError(cause) from None
        except (ValueError, TypeError):
            raise SearchError("the service's answer is not the JSON expected. Check SHELLHAND_SEARCH_URL") from None


def _query_ddgs(query: str) -> list[dict[str, Any]]:
    from ddgs import DDGS  # It is slow to load, and most tasks never search.
    from ddgs.exceptions import DDGSException

    try:
        return list(DDGS().text(query, max_results=_MAX_HITS))
    except DDGSException as error:
        if "No results" in str(error):
            return []
        raise SearchError(f"{clip(str(error), 200)}. {_advice_for(str(error))}") from None


def _advice_for(ddgs_error: str) -> str:
    """ddgs follows the proxy variables by itself, and tells of a failure only in words."""
    if "invalid peer certificate" in ddgs_error:
        return "If your network inspects TLS, set SSL_CERT_FILE to its CA's certificate"
    if "error sending request" in ddgs_error and proxy_for("https://duckduckgo.com/"):
        return "Check that the proxy in HTTPS_PROXY is up and allows search engines"
    return "SHELLHAND_SEARCH can name a steadier service"


def _read_hits(results: object, link_key: str, snippet_key: str) -> list[SearchHit]:
    """Skips the results that are malformed or have no link."""
    if not isinstance(results, list):
        return []
    hits = []
    for result in results:
        if isinstance(result, dict) and result.get(link_key):
            title = result.get("title") or ""
            snippet = result.get(snippet_key) or ""
            hits.append(SearchHit(str(title), str(result[link_key]), str(snippet)))
    return hits[:_MAX_HITS]
