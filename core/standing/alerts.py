"""What a trigger is given: a bot's post, or the body of a webhook."""

import hashlib
import json
import re
from collections import deque
from dataclasses import dataclass

from core.text.cutting import clip
from core.values import Quote

_MAX_HEADLINE = 200
_MAX_SEARCHED_VALUES = 1000
_TITLE_KEYS = ("title", "summary", "display_title", "alertname", "message", "name", "text", "description")
# These change from one repeat of an alert to the next: times, dates, and measured values.
_READINGS = re.compile(
    r"""(?=\d)(?: \d{4}-\d\d-\d\d(?:T[\d:.]+)? | \b\d\d?:\d\d(?::[\d.]+)? | \b1\d{9}(?:\d{3}){0,3}\b
              | (?<![\w.-])\d{1,9}(?:\.\d+(?![\d.])%?|%))""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Place:
    """Where a bot's post is."""

    ref: str
    sent_at: int


class Alert:
    """Making one of a large body takes long, so that is for a thread of its own."""

    def __init__(
        self, quote: Quote, key: str | None, place: Place | None = None, event: str = "", is_signed: bool = False
    ) -> None:
        """`key` is its sender's id for it. `event` is the kind of event, which GitHub names only in a header."""
        self.quote = quote
        self.key = key
        self.place = place
        self.is_signed = is_signed
        self.digest = _sha256(quote.text)
        self.likeness = _sha256(_READINGS.sub("", quote.text))
        data, compact = _as_json(quote.text)
        self._searched = (quote.text, compact, event)
        title = " ".join((_title_in(data) or quote.text)[: 10 * _MAX_HEADLINE].split())
        self.headline = clip(f"{event}: {title}" if event else title, _MAX_HEADLINE)

    def contains_all(self, texts: tuple[str, ...]) -> bool:
        return all(any(text in searched for searched in self._searched) for text in texts)


def _as_json(text: str) -> tuple[object, str]:
    """Also returns it with no spaces between its tokens, so that a `match` need not guess at them."""
    try:
        data = json.loads(text)
        return data, json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    except (ValueError, RecursionError):
        return None, ""


def _title_in(data: object) -> str | None:
    """Returns the likeliest one, and of equals that nearest the top."""
    found: dict[str, str] = {}
    pending = deque([data])
    for _ in range(_MAX_SEARCHED_VALUES):
        match pending.popleft() if pending else None:
            case dict(fields):
                found = {key: value for key, value in fields.items() if value and isinstance(value, str)} | found
                pending += fields.values()
            case list(items):
                pending += items
    return next((found[key] for key in _TITLE_KEYS if key in found), None)


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
