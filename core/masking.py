"""Hiding secrets: the bot's own, and any in a well-known format."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from pydantic import BaseModel

MASK = "[secret]"
# Ways to read a screen: with full rows joined past a margin, joined as they are, and not joined.
_WRAPS = [re.compile(rf"^.{{119}}\S({joint})", re.MULTILINE) for joint in (r"\n *", r"\n", "")]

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

Span = tuple[int, int]
M = TypeVar("M", bound=BaseModel)


class Masker:
    def __init__(self, own: Iterable[str], passed_on: Iterable[str] = ()) -> None:
        # A stand-in key such as "ollama" is no secret, and masking it would garble ordinary words.
        real = [value for value in own if len(value) >= 12 or (len(value) >= 8 and re.search(r"\d", value))]
        self._own = real
        # By the line, since a terminal or a pager may put something between them. A short one may be a plain word.
        lines = [line for value in passed_on for line in value.splitlines() if len(line.strip()) >= 4]
        self._passed_on = [
            re.compile(re.escape(line) if len(line) >= 8 else rf"(?<![a-z]){re.escape(line)}(?![a-z])")
            for line in lines
        ]

    def own(self, text: str) -> str:
        return _hidden(text, self._own_spans(text))

    def all(self, text: str) -> str:
        return _hidden(text, self._spans(text))

    def screen(self, ansi: str) -> str:
        """Keeps every colour and column, and finds a secret that is wrapped, even past an editor's margin."""
        pieces = re.findall(r"\x1b\[[0-9;:]*m|.", ansi, re.DOTALL)
        places = [place for place, piece in enumerate(pieces) if len(piece) == 1]
        text = "".join(pieces[place] for place in places)
        for wrap in _WRAPS:
            dropped = {index for found in wrap.finditer(text) for index in range(*found.span(1))}
            view = [place for index, place in enumerate(places) if index not in dropped]
            for start, end in self._spans("".join(text[index] for index in range(len(text)) if index not in dropped)):
                cover = MASK.ljust(end - start) if end - start >= len(MASK) else "•" * (end - start)
                for place, character in zip(view[start:end], cover, strict=True):
                    pieces[place] = character
        return "".join(pieces)

    def _own_spans(self, text: str) -> Iterator[Span]:
        return (
            found.span() for secret in self._own if secret in text for found in re.finditer(re.escape(secret), text)
        )

    def _spans(self, text: str) -> Iterator[Span]:
        yield from self._own_spans(text)
        yield from (found.span() for pattern in (*self._passed_on, _TOKENS) for found in pattern.finditer(text))
        yield from ((found.end(found.lastgroup or 0), found.end()) for found in _AFTER_A_LABEL.finditer(text))
        for start, end in _private_keys(text) if "PRIVATE KEY" in text else ():
            yield from (found.span() for found in _KEY_LINE.finditer(text, start, end))


def _private_keys(text: str) -> Iterator[Span]:
    position, is_inside = 0, False
    for edge in _KEY_EDGE.finditer(text):
        if is_inside or edge[1] == "END":
            yield max(position, edge.start() - _LONGEST_KEY), edge.start()
        position, is_inside = edge.end(), edge[1] == "BEGIN"
    if is_inside:
        yield position, position + _LONGEST_KEY


def _hidden(text: str, spans: Iterable[Span]) -> str:
    pieces, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join(pieces) + text[position:]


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
