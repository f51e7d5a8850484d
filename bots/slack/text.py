"""Escapes the text of the bot's messages, and keeps it within Slack's limits."""

import html
import re
from functools import partial

from core.text.cutting import clip_escaped

_EDIT_BYTES = 4000  # Slack's page speaks of characters, but chat.update counts bytes.
_TAIL_BYTES = 900


def escape(text: str, limit: int) -> str:
    """Returns text in which no mention or link is live. It has at most `limit` characters after escaping."""
    return clip_escaped(text, partial(html.escape, quote=False), limit)


def fit_for_edit(escaped: str) -> str:
    """Cuts out the middle, since a step's outcome is at its end. No character or escape is cut in two."""
    data = escaped.encode()
    if len(data) <= _EDIT_BYTES:
        return escaped
    head = data[: _EDIT_BYTES - _TAIL_BYTES - len("…".encode())].decode(errors="ignore")
    tail = data[-_TAIL_BYTES:].decode(errors="ignore")
    return re.sub(r"&\w*\Z", "", head) + "…" + re.sub(r"^\w{0,3};", "", tail)
