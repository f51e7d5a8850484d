"""Secrets that the bot knows: its own, and those among the variables that it passes to sandboxes."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from core.text.masking import formats
from core.text.masking.labels import labelled
from core.text.masking.names import is_secret_variable, names_a_fact

_SHORTEST = 4
_PLAIN_VALUE = re.compile(r"(?i:true|false|none|null)|(?:~|\.|/[a-z]+)/[\w./-]+")


def is_real_key(value: str) -> bool:
    """A stand-in such as "ollama" is no secret, and masking it would garble ordinary words."""
    return len(value) >= 12 or (len(value) >= 8 and any(map(str.isdigit, value)))


def secrets_in(name: str, value: str) -> list[str]:
    """By the line, since a terminal or a pager may put something between them."""
    parts = [value[start:end] for start, end in (*formats.in_requests(value), *labelled(value))]
    # A password such as the second of postgres://postgres:postgres@db hides nothing, and is a common word.
    parts = [each for part in parts if value.count(part) == 1 for each in (part, unquote(part))]
    if any(formats.tokens(value)) or (not _PLAIN_VALUE.fullmatch(value) and _is_marked(name, value, bool(parts))):
        parts += _telling_lines(value)
    return [part for part in dict.fromkeys(parts) if len(part) >= _SHORTEST]


def pattern_for(secret: str) -> re.Pattern[str]:
    """One that could be a plain word or number is not looked for inside a longer one, nor as a part of a path."""
    literal = re.escape(secret)
    if len(secret) >= 16 or (len(secret) >= 8 and not secret.isalpha() and not secret.isdigit()):
        return re.compile(literal)
    starts_alone = r"(?!(?<=\[)secret\])(?:(?<![A-Za-z0-9/])(?<!/\.)|(?<=\s-p)|(?<=\\n))"
    return re.compile(rf"{starts_alone}{literal}(?![A-Za-z0-9/])|(?<=[:/]){literal}(?=@)")


def _is_marked(name: str, value: str, has_secret_part: bool) -> bool:
    return is_secret_variable(name) or (formats.looks_random(value) and not has_secret_part and not names_a_fact(name))


def _telling_lines(value: str) -> Iterator[str]:
    """Not the braces of a JSON key file, nor the edges of a PEM one, which other texts have too."""
    lines = [line.strip() for line in value.splitlines()]
    return (line for line in lines if len(lines) == 1 or (len(line) >= 8 and not line.startswith("-----")))
