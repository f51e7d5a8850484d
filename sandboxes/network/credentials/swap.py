"""Finds placeholders in a request's headers, and replaces them. A body is never touched."""

import base64
import binascii
import re
from collections.abc import Mapping, Sequence

Headers = Sequence[tuple[bytes, bytes]]

# A server may store these, and show them to others or serve them from a host whose replies are not read.
_NEVER_SWAPPED = re.compile(
    rb"(?:content|accept|if|x-forwarded)-.*|.*-meta-.*|accept|cache-control|destination|expires|forwarded|from|host"
    rb"|link|origin|range|referer|slug|user-agent|via|x-(?:request|correlation)-id",
    re.IGNORECASE,
)
_BASIC = re.compile(rb"basic +(\S+)", re.IGNORECASE)


def holds(headers: Headers, placeholder: bytes) -> bool:
    return swapped(headers, {placeholder: b""}) != list(headers)


def swapped(headers: Headers, values: Mapping[bytes, bytes]) -> list[tuple[bytes, bytes]]:
    """`values` has the value for each placeholder."""
    return [(name, text if _NEVER_SWAPPED.fullmatch(name) else _swap_in(text, values)) for name, text in headers]


def _swap_in(text: bytes, values: Mapping[bytes, bytes]) -> bytes:
    login = _basic_login(text)
    if login and any(placeholder in login for placeholder in values):
        return b"Basic " + base64.b64encode(_replace(login, values))
    return _replace(text, values)


def _basic_login(text: bytes) -> bytes | None:
    found = _BASIC.fullmatch(text)
    try:
        return base64.b64decode(found[1], validate=True) if found else None
    except binascii.Error:
        return None


def _replace(text: bytes, values: Mapping[bytes, bytes]) -> bytes:
    for placeholder, value in values.items():
        text = text.replace(placeholder, value)
    return text
