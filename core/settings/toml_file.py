"""TOML as people write it."""

import re
import tomllib
from collections.abc import Sequence
from typing import Any

from core.errors import SettingsError


def parse_toml(text: str) -> dict[str, Any]:
    """With no stray spaces around a value, and no key whose value is empty."""
    try:
        return _tidied(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        fix = 'Text values and channel keys need "quotes".'
        if "\u00a0" in text:  # Text that was copied from a web page has them, and they can't be seen.
            fix = f"The file has no-break spaces, so type that line's spaces again. {fix}"
        raise SettingsError(f"not valid TOML: {error}. {fix}") from None


def line_of(path: Sequence[str], text: str) -> int | None:
    """Of the key at that path. The parser keeps no positions, so each mention of the key is tagged with its own."""
    *parents, key = path
    mention = re.compile(rf"(?<![\w-]){re.escape(key)}(?![\w-])")
    tagged = (mention.sub(rf"\g<0>--{number}", line) for number, line in enumerate(text.split("\n"), 1))
    try:
        table = tomllib.loads("\n".join(tagged))
        for parent in parents:
            table = table[parent]
        return next(int(name.rpartition("--")[2]) for name in table if name.startswith(f"{key}--"))
    except (ValueError, KeyError, StopIteration):  # Such as for a key named `true`.
        return None


def _tidied(table: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _tidied(value) if isinstance(value, dict) else value.strip() if isinstance(value, str) else value
        for key, value in table.items()
        if not isinstance(value, str) or value.strip()
    }
