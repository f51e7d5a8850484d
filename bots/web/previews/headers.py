"""Has the app believe that it is at localhost, and keeps it from reaching beyond its own origin."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from multidict import CIMultiDict

_COOKIE = "shellhand-preview"
_HOP_BY_HOP = "connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|sec-websocket-.*"
# A proxy before the bot adds the last five, and some of them hold the person's login.
_NOT_FOR_THE_APP = re.compile(
    f"{_HOP_BY_HOP}|host|expect|forwarded|x-real-ip|x-forwarded-.*|x-auth-request-.*|cf-access-.*", re.IGNORECASE
)
# A proxy obeys the first two, and the third reaches every site of the domain.
_NOT_FROM_THE_APP = re.compile(
    f"{_HOP_BY_HOP}|x-accel-.*|x-sendfile|clear-site-data|alt-svc|referrer-policy", re.IGNORECASE
)
_DOMAIN_ATTRIBUTE = re.compile(r";\s*domain\s*=[^;]*", re.IGNORECASE)
_ADDED = {
    "Cache-Control": "private",  # A shared cache would serve it to anyone.
    "Content-Security-Policy": "frame-ancestors 'self'",
    "Referrer-Policy": "same-origin",
    "X-Accel-Buffering": "no",  # nginx would hold a stream back.
}


@dataclass(frozen=True)
class Translation:
    origin: str  # The browser knows the preview by this.
    port: int

    @property
    def is_secure(self) -> bool:
        return self.origin.startswith("https:")

    @property
    def cookie_name(self) -> str:
        """With this prefix, no other site of the domain can set it."""
        return f"__Host-{_COOKIE}" if self.is_secure else _COOKIE

    def own_cookies(self, headers: Mapping[str, str]) -> list[str]:
        """Another preview's script may have added one of the same name."""
        pairs = (cookie.strip().partition("=") for cookie in headers.get("Cookie", "").split(";"))
        return [value for name, _, value in pairs if name == self.cookie_name]

    def is_from_another_site(self, headers: Mapping[str, str]) -> bool:
        """Other sites may lead a person here, but may not send requests in their name."""
        site = headers.get("Sec-Fetch-Site")
        if site == "same-origin":
            return False
        if "Origin" in headers:
            return headers["Origin"] != self.origin
        return site is not None and headers.get("Sec-Fetch-Dest") != "document"

    def for_app(self, headers: Mapping[str, str]) -> CIMultiDict[str]:
        passed: CIMultiDict[str] = CIMultiDict()
        for name, value in headers.items():
            if name.lower() == "cookie":
                value = "; ".join(each.strip() for each in value.split(";") if _COOKIE not in each.partition("=")[0])
            elif name.lower() in ("origin", "referer"):
                value = value.replace(self.origin, f"http://localhost:{self.port}", 1)
            if value and not _NOT_FOR_THE_APP.fullmatch(name):
                passed.add(name, value)
        return passed

    def for_browser(self, headers: Mapping[str, str]) -> CIMultiDict[str]:
        passed: CIMultiDict[str] = CIMultiDict()
        for name, value in headers.items():
            if name.lower() == "set-cookie":
                value = "" if _COOKIE in value.partition(";")[0] else _DOMAIN_ATTRIBUTE.sub("", value)
            elif name.lower() == "location":
                value = self._to_own_origin(value)
            if value and not _NOT_FROM_THE_APP.fullmatch(name):
                passed.add(name, value)
        passed.extend(_ADDED)
        return passed

    def _to_own_origin(self, url: str) -> str:
        own_server = rf"(https?:)?//(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):{self.port}(?=[/?#]|$)"
        found = re.match(own_server, url, re.IGNORECASE)
        return self.origin + url[found.end() :] if found else url
