"""Talks to the person at the terminal on stderr, which leaves stdout for a command's result."""

import sys


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
