"""Answers every request to a preview's own host name, and lets only that link's browser through."""

import asyncio
from contextlib import suppress
from http import HTTPStatus

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler

from bots.web import pages
from bots.web.door import PASSING, RECHECK_SECONDS, Door
from bots.web.previews.headers import Translation
from bots.web.previews.proxying import App, cut_off, drop_default_type
from bots.web.racing import first_to_end
from core.browser.links import OPEN_SECONDS, InAnotherBrowserError, KeptOutError, NoSuchLinkError, digest_of, new_secret
from core.errors import SandboxError
from core.settings.browser_addresses import OPENING_PATH
from core.store.links import PrivateLink
from sandboxes.client.windows import NothingListensError

_OWN_FOLDER = "/.shellhand/"
_MAX_TOKEN_BYTES = 200


class PreviewRoutes:
    def __init__(self, door: Door) -> None:
        self._door = door
        self._apps: dict[PrivateLink, App] = {}

    def add_to(self, app: web.Application) -> None:
        @web.middleware
        async def by_host(request: web.Request, handler: Handler) -> web.StreamResponse:
            site = self._door.addresses.site_of(request.host)
            return await (self._answer(request, site) if site else handler(request))

        app.middlewares.append(by_host)
        app.on_response_prepare.append(drop_default_type)
        app.on_shutdown.append(self._close)

    async def _close(self, _app: web.Application) -> None:
        await asyncio.gather(*(app.close() for app in self._apps.values()))

    async def _answer(self, request: web.Request, site: str) -> web.StreamResponse:
        if not request.path.startswith("/"):  # As in `OPTIONS *`.
            raise web.HTTPBadRequest
        is_opening = request.path == OPENING_PATH
        if is_opening and request.method != "POST":
            return pages.page("notice.html", title="Opening the preview…", opens=True)
        if request.path.startswith(_OWN_FOLDER) and not is_opening:
            return pages.asset(request.path.removeprefix(_OWN_FOLDER))
        try:
            link = await self._door.logs.database.run(lambda db: db.links.of_site(site))
            if not link or not link.port:
                raise NoSuchLinkError
            translation = Translation(self._door.addresses.preview_origin(site), link.port)
            if translation.is_from_another_site(request.headers):
                raise KeptOutError("A preview takes no requests from other sites.")
            return await (self._open if is_opening else self._pass_on)(request, link, translation)
        except KeptOutError as error:
            return _notice(HTTPStatus.FORBIDDEN, str(error), error.advice)
        except NothingListensError as error:
            return _notice(HTTPStatus.BAD_GATEWAY, str(error), "This page reloads until something does.", retries=True)
        except SandboxError as error:
            return _notice(
                HTTPStatus.BAD_GATEWAY, "The sandbox can't be reached.", self._door.logs.masker.hide(str(error))
            )
        except aiohttp.WSServerHandshakeError as refusal:
            return web.Response(status=max(refusal.status, HTTPStatus.BAD_REQUEST))
        except aiohttp.ClientError:
            advice = "It may be restarting. A preview needs plain HTTP there."
            return _notice(HTTPStatus.BAD_GATEWAY, "The server in the sandbox gave no answer.", advice, retries=True)
        except PASSING:
            return _notice(HTTPStatus.SERVICE_UNAVAILABLE, "The bot is not ready.", "This page reloads.", retries=True)

    async def _open(self, request: web.Request, link: PrivateLink, translation: Translation) -> web.StreamResponse:
        token = await request.clone(client_max_size=_MAX_TOKEN_BYTES).read()
        browser = _own_browser(request, link, translation) or new_secret()
        await self._door.enter(token.decode(errors="replace"), browser, link.site)
        response = web.Response(status=HTTPStatus.NO_CONTENT)
        response.set_cookie(
            translation.cookie_name,
            browser,
            max_age=OPEN_SECONDS,
            httponly=True,
            secure=translation.is_secure,
            samesite="Lax",
        )
        return response

    async def _pass_on(self, request: web.Request, link: PrivateLink, translation: Translation) -> web.StreamResponse:
        if not _own_browser(request, link, translation):
            raise InAnotherBrowserError if link.browser and not link.is_expired else NoSuchLinkError
        await self._door.rights_of(link)
        if link not in self._apps:
            self._apps[link] = App(self._door.sandboxes.get(link.channel).windows, translation)
        app = self._apps[link]
        expired = [self._apps.pop(each) for each in list(self._apps) if each.is_expired and each != link]
        for old in expired:
            await old.close()
        return await first_to_end(app.answer(request), self._until_over(request, link))

    async def _until_over(self, request: web.Request, link: PrivateLink) -> web.StreamResponse:
        """A stream or a socket ends with the link, or once the browser has gone."""
        with suppress(KeptOutError, *PASSING):
            while request.transport:
                await asyncio.sleep(RECHECK_SECONDS)
                await self._door.rights_of(link)
        cut_off(request)
        return web.Response(status=HTTPStatus.FORBIDDEN)


def _own_browser(request: web.Request, link: PrivateLink, translation: Translation) -> str | None:
    return next((each for each in translation.own_cookies(request.headers) if digest_of(each) == link.browser), None)


def _notice(status: int, title: str, advice: str, retries: bool = False) -> web.Response:
    return pages.page("notice.html", status, title=title, advice=advice, retries=retries)
