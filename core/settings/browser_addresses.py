"""Where people's browsers find the terminal's page and the previews."""

import re
import secrets
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator
from yarl import URL

from core.settings.network import is_own_host
from core.settings.urls import parse_url

OPENING_PATH = "/.shellhand/open"  # A preview's link leads here. All other paths are the app's.
_SITE = "p[0-9a-f]{20}"
_WILDCARD_URL = re.compile(r"https?://[a-z0-9-]{0,20}\*[a-z0-9-]{0,20}(\.[a-z0-9-]+)+(:[0-9]+)?")


def _check_wildcard_address(value: str) -> str:
    address = value.lower().rstrip("/")
    if not _WILDCARD_URL.fullmatch(address) or not parse_url(address.replace("*", "x"), "http", "https"):
        raise ValueError("should have one * in its first name, and no path, as in https://*.previews.example.com")
    return address


WildcardAddress = Annotated[str, AfterValidator(_check_wildcard_address)]


def new_site() -> str:
    """Returns a name for one preview. It gives that an origin of its own."""
    return f"p{secrets.token_hex(10)}"


def is_local(url: str) -> bool:
    host = URL(url.replace("*", "x")).host or ""
    return is_own_host(host) or host.endswith(".localhost")


@dataclass(frozen=True)
class BrowserAddresses:
    public_url: str  # It ends in a slash.
    preview_url: str  # It has a * in place of each preview's site.

    @property
    def origin(self) -> str:
        return str(URL(self.public_url).origin())

    @property
    def lacks_public_previews(self) -> bool:
        return is_local(self.preview_url) and not is_local(self.public_url)

    def preview_origin(self, site: str) -> str:
        return str(URL(self.preview_url.replace("*", site)).origin())

    def link(self, site: str | None, token: str) -> str:
        """A browser sends nothing after the # to any server, so the token is in no log and no `Referer`."""
        page = self.preview_origin(site) + OPENING_PATH if site else str(URL(self.public_url) / "terminal")
        return f"{page}#{token}"

    def site_of(self, host: str) -> str | None:
        """Returns the preview that a `Host` header names."""
        return self._in_place_of_wildcard(host, _SITE)

    def is_under_wildcard(self, host: str) -> bool:
        return self._in_place_of_wildcard(host, ".+") is not None

    def _in_place_of_wildcard(self, host: str, pattern: str) -> str | None:
        before, _, after = self.preview_url.partition("://")[2].partition(":")[0].partition("*")
        found = re.fullmatch(rf"{re.escape(before)}({pattern}){re.escape(after)}\.?(:[0-9]+)?", host.lower())
        return found[1] if found else None
