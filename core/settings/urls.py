"""Parses the URLs that settings hold."""

from typing import Annotated

from pydantic import AfterValidator
from yarl import URL


def parse_url(text: str, *schemes: str) -> URL | None:
    """Returns None unless the text is the URL of a server, with one of these schemes."""
    try:
        url = URL(text.replace("\\", "%5C"))  # yarl refuses a bare backslash, which a DOMAIN\user account has.
        is_usable = url.scheme in schemes and url.host and url.port != 0
    except ValueError:
        return None
    return url if is_usable else None


def _check_web_address(value: str) -> str:
    if not parse_url(value, "http", "https"):
        raise ValueError("should be an address that starts with http:// or https://")
    address, mark, query = value.replace("\\", "%5C").partition("?")
    return f"{address.rstrip('/')}/{mark}{query}"


WebAddress = Annotated[str, AfterValidator(_check_web_address)]
