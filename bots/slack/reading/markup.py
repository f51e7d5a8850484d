"""Slack's markup: text in which &, < and > are escaped, and in which links, mentions and dates are <tokens>.

Every part of a message is first written as markup, so that one function can put names in place of ids.
"""

import html
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from urllib.parse import unquote

_TOKEN = re.compile(r"<([@#!][^<>|]*|[A-Za-z][\w+.-]*:[^\s<>|]*)(?:\|([^<>]*))?>")
_UNNAMED = re.compile(r"<(@\w+|#\w+|!subteam\^\w+)\|?>")
_QUOTED = re.compile(r"^&gt;&gt;&gt;(?s:.*)|^(?:&gt;|>).*", re.MULTILINE)
_WORD = re.compile(r"[^\W_]+")


def literal(text: object) -> str:
    return html.escape(str(text), quote=False)


def decode(markup: str, names: Mapping[str, str]) -> str:
    """Returns what the person typed, so that a pasted command arrives as it was."""
    unwrapped = _TOKEN.sub(lambda token: _unwrap(token[1], token[2] or literal(names.get(token[1], ""))), markup)
    return unwrapped.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def unnamed_in(markup: str) -> list[str]:
    """Returns the mentions that carry no name, such as `@U1`, `#C1` and `!subteam^S1`."""
    return _UNNAMED.findall(markup)


def quoted(markup: str) -> str:
    return "\n".join(f"&gt; {line}" for line in markup.splitlines())


def without_quotes(markup: str) -> str:
    return _QUOTED.sub("", markup)


def has_words_of(markup: str, part: str) -> bool:
    """Says whether the markup has all of the part's words in their order, however they are formatted."""
    position = 0
    for word in _WORD.findall(part):
        position = markup.find(word, position)
        if position < 0:
            return False
        position += len(word)
    return True


def link(address: str, label: str) -> str:
    """Slack makes a link of whatever looks like an address. Only a label that a person chose needs both parts."""
    if not label or ("…" in label and _bare(address).startswith(_bare(label.partition("…")[0]))):
        return address
    if not address or address.startswith("tel:") or _bare(address) == _bare(label):
        return label
    return f"{label} ({address})"


def date(timestamp: object) -> str:
    try:
        return f"{datetime.fromtimestamp(float(str(timestamp)), UTC):%Y-%m-%d %H:%M:%S} UTC"
    except (ValueError, OverflowError, OSError):
        return literal(timestamp)


def _bare(address: str) -> str:
    return re.sub(r"^(?:https?://|mailto:)", "", unquote(address).lower()).removesuffix("/")


def _unwrap(target: str, label: str) -> str:
    if target.startswith(("@", "#")):
        return target[0] + (label or target[1:])
    if not target.startswith("!"):
        return link(target, label)
    match target[1:].split("^"):
        case ["date", timestamp, *_]:
            return f"{label} ({date(timestamp)})" if label else date(timestamp)
        case ["subteam", group]:
            return "@" + (label.removeprefix("@") or group)
        case ["here" | "channel" | "everyone" as audience]:
            return f"@{audience}"
    return label or f"@{target[1:]}"
