"""Picks out the secrets that the bot knows: its own, and any in the variables that it passes to sandboxes."""

import re
from urllib.parse import unquote

from core.text.masking import formats
from core.text.masking.labels import find_labelled
from core.text.masking.names import is_secret_variable, names_an_identifier

_MIN_SECRET_LENGTH = 4
_KEYWORD_OR_PATH = re.compile(r"(?i:true|false|none|null)|(?:~|\.|/[a-z]+)/[\w./-]+")


def is_real_key(value: str) -> bool:
    """A stand-in such as "ollama" is no secret, and masking it would garble ordinary words."""
    return len(value) >= 12 or (len(value) >= 8 and any(map(str.isdigit, value)))


def secrets_in(name: str, value: str) -> list[str]:
    """Returns each line of a secret separately, because a terminal or a pager may put something between the lines."""
    secrets = []
    for start, end in (*formats.find_in_requests(value), *find_labelled(value)):
        part = value[start:end]
        # The password in postgres://postgres:postgres@db is a common word, and masking it would hide nothing.
        if value.count(part) == 1:
            secrets += [part, unquote(part)]
    if _is_wholly_secret(name, value, has_secret_part=bool(secrets)):
        secrets += _distinctive_lines(value)
    return [secret for secret in dict.fromkeys(secrets) if len(secret) >= _MIN_SECRET_LENGTH]


def pattern_for(secret: str) -> re.Pattern[str]:
    """A secret that could be a plain word or number does not match inside a longer word, or as part of a path."""
    literal = re.escape(secret)
    if len(secret) >= 16 or (len(secret) >= 8 and not secret.isalpha() and not secret.isdigit()):
        return re.compile(literal)
    starts_alone = r"(?!(?<=\[)secret\])(?:(?<![A-Za-z0-9/])(?<!/\.)|(?<=\s-p)|(?<=\\n))"
    return re.compile(rf"{starts_alone}{literal}(?![A-Za-z0-9/])|(?<=[:/]){literal}(?=@)")


def _is_wholly_secret(name: str, value: str, has_secret_part: bool) -> bool:
    if any(formats.find_tokens(value)):
        return True
    if _KEYWORD_OR_PATH.fullmatch(value):
        return False
    if is_secret_variable(name):
        return True
    return formats.looks_random(value) and not has_secret_part and not names_an_identifier(name)


def _distinctive_lines(value: str) -> list[str]:
    """Leaves out the braces of a JSON key file and the BEGIN and END lines of a PEM file, which other texts share."""
    lines = [line.strip() for line in value.splitlines()]
    if len(lines) == 1:
        return lines
    return [line for line in lines if len(line) >= 8 and not line.startswith("-----")]
