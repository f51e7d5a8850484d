"""Takes the values of credentials out of a reply, since a server may echo them."""

import base64
import html
import json
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import quote, quote_plus

from core.text.masking.masker import MASK

_MIN_LENGTH = 6


class Scrubber:
    """Each mask is as long as what it hides, which keeps Content-Length and git's framing right."""

    def __init__(self, values: tuple[str, ...]) -> None:
        self._masks = _masks_for(values)
        self._held_back = b""

    def whole(self, data: bytes) -> bytes:
        for form, mask in self._masks:
            data = data.replace(form, mask)
        return data

    def piece(self, data: bytes) -> bytes:
        """Holds back only what may be the start of a value, so that a stream of events is not delayed."""
        data = self.whole(self._held_back + data)
        cut = min((_start_of_unfinished(form, data) for form, _ in self._masks), default=len(data))
        self._held_back = data[cut:]
        return data[:cut]

    def rest(self) -> bytes:
        return self._held_back


def _start_of_unfinished(form: bytes, data: bytes) -> int:
    """Returns where the longest end of the data begins that is a start of the form."""
    start = data.find(form[0], max(len(data) - len(form) + 1, 0))
    while start >= 0 and not form.startswith(data[start:]):
        start = data.find(form[0], start + 1)
    return start if start >= 0 else len(data)


@lru_cache(maxsize=64)
def _masks_for(values: tuple[str, ...]) -> list[tuple[bytes, bytes]]:
    forms = {form for value in values for form in _forms_of(value) if len(form) >= _MIN_LENGTH}
    return [(form, MASK.encode().ljust(len(form), b"*")[: len(form)]) for form in sorted(forms, key=len, reverse=True)]


def _forms_of(value: str) -> Iterator[bytes]:
    in_json = json.dumps(value)[1:-1]
    in_urls = (quote(value), quote(value, safe=""), quote_plus(value))
    for text in (value, in_json, in_json.replace("/", "\\/"), html.escape(value), *in_urls):
        yield text.encode()
    for offset in range(3):  # In Basic authentication, the user's name decides where the value begins.
        padded = bytes(offset) + value.encode()
        first = -(-offset * 4 // 3)
        last = len(padded) * 4 // 3  # The characters outside these two also depend on the value's neighbours.
        yield base64.b64encode(padded)[first:last]
        yield base64.urlsafe_b64encode(padded)[first:last]
