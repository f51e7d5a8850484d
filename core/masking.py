"""Hiding secrets: the bot's own, and any in a well-known format."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from pydantic import BaseModel

from core.text import without_colours

MASK = "[secret]"
_SCREEN_WRAP = re.compile(r"^(.{120})\n", re.MULTILINE)

# Each matches only the characters of a token, so that no mask can hide a part of a command on an approval card.
_TOKENS = re.compile(
    r"""(?:(?<![A-Za-z0-9])|(?<=\\n)|(?<=%3D))(?:
        sk-(?=[\w-]{0,200}?\w{16})[\w-]{20,}           # OpenAI, Anthropic
      | [sr]k_(?:live|test)_\w{16,}                    # Stripe
      | (?:xox[a-z]|xapp)-[\w-]{10,}                   # Slack
      | gh[pousr]_\w{30,} | github_pat_\w{30,} | glpat-[\w-]{20,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}                      # AWS
      | AIza[\w-]{35} | ya29\.[\w-]{20,}               # Google
      | (?:hf|npm)_[A-Za-z0-9]{30,} | pypi-[\w-]{50,} | SG\.[\w-]{20,}\.[\w-]{20,}
      | (?<![_-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}  # JWT
      | [MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}        # Discord
    )""",
    re.VERBOSE | re.ASCII,
)
_AFTER_A_LABEL = re.compile(
    r"""(?:
        (?P<label>://[\w.%+-]{0,100}:)[\w.~%+=!*,$^-]{3,}(?=@)
      | (?P<header>authorization["']?:\s{0,3}["']?(?:bearer|basic|token)\ )[\w.~+/=-]{12,}
      | (?P<aws>secret_?access_?key["']?\s{0,3}[=:]\s{0,3}["']?)[A-Za-z0-9+/]{40}
      | (?P<hook>hooks\.slack\.com/services/)[\w/]{20,}
    )""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# From its BEGIN or to its END, since output may be cut at either. Its lines may have a prefix, as from grep.
_KEY_EDGE = re.compile(r"-----(BEGIN|END) [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINE = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{40,}=*")
_LONGEST_KEY = 7000

M = TypeVar("M", bound=BaseModel)


class Masker:
    def __init__(self, own: Iterable[str]) -> None:
        # A stand-in key such as "ollama" is no secret, and masking it would garble ordinary words.
        real = [value for value in own if len(value) >= 12 or (len(value) >= 8 and re.search(r"\d", value))]
        self._own = sorted(real, key=len, reverse=True)

    def own(self, text: str) -> str:
        for secret in self._own:
            text = text.replace(secret, MASK)
        return text

    def all(self, text: str) -> str:
        if "PRIVATE KEY" in text:
            text = _without_private_keys(text)
        text = _TOKENS.sub(MASK, self.own(text))
        return _AFTER_A_LABEL.sub(lambda found: found[found.lastgroup or 0] + MASK, text)

    def output(self, text: str) -> str:
        """Also finds a secret that the terminal has wrapped or coloured. The text then loses its colours."""
        colourless = without_colours(text)
        for bare in dict.fromkeys([_SCREEN_WRAP.sub(r"\1", colourless), colourless]):
            if (hidden := self.all(bare)) != bare:
                return hidden
        return text


def _without_private_keys(text: str) -> str:
    pieces, position, is_inside = [], 0, False
    for edge in _KEY_EDGE.finditer(text):
        before = text[position : edge.start()]
        if is_inside or edge[1] == "END":
            before = before[:-_LONGEST_KEY] + _KEY_LINE.sub(MASK, before[-_LONGEST_KEY:])
        pieces += [before, edge[0]]
        position, is_inside = edge.end(), edge[1] == "BEGIN"
    rest = text[position:]
    return "".join(pieces) + (_KEY_LINE.sub(MASK, rest[:_LONGEST_KEY]) + rest[_LONGEST_KEY:] if is_inside else rest)


def masked(value: M, mask: Callable[[str], str]) -> M:
    """A copy with each text in it masked."""

    def visit(item: Any) -> Any:
        match item:
            case str():
                return mask(item)
            case BaseModel():
                return masked(item, mask)
            case tuple():
                return tuple(map(visit, item))
        return item

    return value.model_copy(update={name: visit(field) for name, field in value})
