"""The pages, styles and scripts that the bot serves. They load nothing from another site."""

from functools import cache
from importlib.resources import files

import jinja2
from aiohttp import web

_TYPES = {"css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("bots.web", "pages"), autoescape=True)


def page(name: str, status: int = 200, **values: object) -> web.Response:
    html = _TEMPLATES.get_template(name).render(values)
    return web.Response(text=html, status=status, content_type="text/html", headers=_HEADERS)


def asset(name: str) -> web.Response:
    if name not in _assets():
        raise web.HTTPNotFound
    return web.Response(text=_assets()[name], content_type=_TYPES[name.rpartition(".")[2]], headers=_HEADERS)


@cache
def _assets() -> dict[str, str]:
    found = [file for file in files(__package__).iterdir() if file.name.rpartition(".")[2] in _TYPES]
    return {file.name: file.read_text("utf-8") for file in found}
