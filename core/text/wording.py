"""Writes numbers, durations and code blocks for messages."""

import re


def count(number: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("s") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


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
