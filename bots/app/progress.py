"""Telling a person, on stderr, about one-time set-up."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

_BUILDING = "Building the sandbox image (once, about a minute)"


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def image_progress() -> Iterator[Callable[[str, int], None]]:
    """A spinner on a terminal. Elsewhere, a line for each quarter of each stage."""
    console = Console(stderr=True)
    spinner = console.status("")
    said: set[tuple[str, int]] = set()

    def report(stage: str, percent: int) -> None:
        text = f"{_BUILDING}: {stage}" + (f", {percent}%" if percent else "")
        if console.is_terminal:
            spinner.update(text)
            spinner.start()
        elif (stage, percent // 25) not in said:
            said.add((stage, percent // 25))
            say(text)

    try:
        yield report
    finally:
        spinner.stop()
