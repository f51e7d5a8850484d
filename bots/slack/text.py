"""Decodes and escapes the text of Slack's messages."""

import html
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from core.text.cutting import clip_escaped

_TOKEN = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


def decode(text: str) -> str:
    """Returns what the person typed, so that a pasted command arrives as it was."""
    return _TOKEN.sub(_unwrap, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _unwrap(token: re.Match[str]) -> str:
    target, label = token.groups()
    if target.startswith(("@", "#")):
        return target[0] + (label or target[1:])
    if target.startswith("!"):
        return label or f"@{target[1:]}"
    if not label:
        return target
    was_typed_bare = target in (label, *(f"{scheme}{label}" for scheme in ("http://", "https://", "mailto:", "tel:")))
    return label if was_typed_bare else f"{label} ({target})"


def escape(text: str, limit: int) -> str:
    """Returns text in which no mention or link is live. It has at most `limit` characters after escaping."""
    return clip_escaped(text, partial(html.escape, quote=False), limit)


def whole_text(message: dict[str, Any]) -> str:
    """Alerts from other bots keep most of what they say in attachments and blocks."""
    text = decode(message.get("text") or "")
    extras = [message.get("attachments"), message.get("blocks") if message.get("bot_id") else None]
    for extra in map(decode, _text_fields(extras)):
        if extra not in text:
            text = f"{text}\n{extra}"
    return text.strip()


def _text_fields(node: Any) -> Iterator[str]:
    if isinstance(node, list):
        for item in node:
            yield from _text_fields(item)
    elif isinstance(node, dict):
        for key, value in node.items():
            if isinstance(value, str) and key in ("pretext", "title", "text", "value", "fallback"):
                yield value
            else:
                yield from _text_fields(value)
