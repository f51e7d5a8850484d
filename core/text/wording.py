"""Writes numbers, lists, durations and code blocks for messages."""

import re
from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("s") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def listed(items: Sequence[object], at_most: int) -> str:
    named = ", ".join(map(str, items[:at_most]))
    unnamed = len(items) - at_most
    return f"{named} and {unnamed:,} more" if unnamed > 0 else named


def fenced(code: str) -> str:
    """Returns a Markdown code block that nothing in the code can close."""
    longest_run = max(map(len, re.findall("`+", code)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}\n{code.rstrip()}\n{fence}"


def duration(seconds: float) -> str:
    for unit, size in (("hour", 3600), ("minute", 60)):
        if round(seconds) >= 2 * size:
            return count(round(seconds / size), unit)
    return count(round(seconds), "second")
