"""Shows on stderr how far the build of the sandbox image has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

from bots.stderr import say

_BUILDING = "Building the sandbox image (once, about a minute)"


@contextmanager
def image_progress() -> Iterator[Callable[[str, int], None]]:
    """A terminal gets a spinner. Anything else gets a line for each quarter of each stage."""
    console = Console(stderr=True)
    spinner = console.status("")
    said: set[tuple[str, int]] = set()

    def report(stage: str, percent: int) -> None:
        text = f"{_BUILDING}: {stage}, {percent}%" if percent else f"{_BUILDING}: {stage}"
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
