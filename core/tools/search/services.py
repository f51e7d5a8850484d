"""The web search services. The bot calls them itself, so that no key enters a sandbox."""

import asyncio
from typing import Any

import aiohttp

from core.errors import SearchError
from core.ports.search import SearchHit
from core.settings.environment import Settings
from core.text.cutting import clip

_HITS = 5
_SECONDS = 20


class WebSearch:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def __call__(self, query: str) -> list[SearchHit]:
        service = {"ddgs": self._ddgs, "searxng": self._searxng, "serper": self._serper}[self._settings.search_service]
        try:
            async with asyncio.timeout(_SECONDS):
                return await service(self._settings.masker.hide(query))
        except TimeoutError:
            raise SearchError(f"the service did not answer within {_SECONDS} seconds") from None

    async def _ddgs(self, query: str) -> list[SearchHit]:
        return _hits(await asyncio.to_thread(_scrape, query), "href", "body")

    async def _searxng(self, query: str) -> list[SearchHit]:
        refused = "Its settings.yml needs json under search.formats"
        found = await self._fetch("GET", refused, params={"q": query, "format": "json"})
        return _hits(found.get("results"), "url", "content")

    async def _serper(self, query: str) -> list[SearchHit]:
        assert self._settings.shellhand_search_key
        headers = {"X-API-KEY": self._settings.shellhand_search_key.get_secret_value()}
        found = await self._fetch(
            "POST", "Check SHELLHAND_SEARCH_KEY", headers=headers, json={"q": query, "num": _HITS}
        )
        return _hits(found.get("organic"), "link", "snippet")

    async def _fetch(self, method: str, if_refused: str, **options: Any) -> dict[str, Any]:
        base = self._settings.shellhand_search_url or "https://google.serper.dev/"
        url = f"{base.removesuffix('/').removesuffix('/search')}/search"
        try:
            async with (
                aiohttp.ClientSession(trust_env=True) as session,
                session.request(method, url, allow_redirects=method == "GET", **options) as response,
            ):
                if response.status != 200:
                    raise SearchError(f"HTTP {response.status}" + f". {if_refused}" * (response.status in (401, 403)))
                return dict(await response.json(content_type=None))
        except aiohttp.ClientError as error:
            raise SearchError(f"the service can't be reached ({type(error).__name__})") from None
        except (ValueError, TypeError):
            raise SearchError("the service's answer is not the JSON expected. Check SHELLHAND_SEARCH_URL") from None


def _scrape(query: str) -> list[dict[str, Any]]:
    from ddgs import DDGS  # Slow to load, and most tasks never search.
    from ddgs.exceptions import DDGSException

    try:
        return list(DDGS().text(query, max_results=_HITS))
    except DDGSException as error:
        if "No results" in str(error):
            return []
        raise SearchError(f"{clip(str(error), 200)}. SHELLHAND_SEARCH can name a steadier service") from None


def _hits(results: object, link: str, snippet: str) -> list[SearchHit]:
    usable = (
        [each for each in results if isinstance(each, dict) and each.get(link)] if isinstance(results, list) else []
    )
    return [SearchHit(*(str(each.get(name) or "") for name in ("title", link, snippet))) for each in usable[:_HITS]]
