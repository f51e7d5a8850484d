"""Reads `.env`, and finds the misspelt names in it."""

import difflib
import io
import logging
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import NamedTuple

from dotenv import dotenv_values

from core.errors import SettingsError
from core.settings.user_files import read_text

ENV_FILE = Path(".env")
_OUR_PREFIX = "SHELLHAND_"
_MIN_SIMILARITY = 0.8


class _Assignment(NamedTuple):
    line: int
    name: str
    value: str


def read_env_file(path: Path) -> dict[str, str]:
    return without_blank_values({name: value for _, name, value in _read_assignments(path)})


def without_blank_values(variables: Mapping[str, str]) -> dict[str, str]:
    """Strips each value, and drops the variables that are then empty."""
    return {name: value.strip() for name, value in variables.items() if value.strip()}


def find_misspelt_names(path: Path, known: Collection[str], variables: Mapping[str, str]) -> dict[str, str]:
    """Returns an error message for each misspelt name.

    The file may hold other programs' variables. So an unknown name is a mistake only if it has shellhand's prefix, or
    is close to a setting that is unset.
    """
    messages = {}
    for line, name, value in _read_assignments(path):
        if name in known or not value.strip():
            continue
        is_ours = name.startswith(_OUR_PREFIX)
        nearest = difflib.get_close_matches(name, known, n=1, cutoff=0 if is_ours else _MIN_SIMILARITY)
        if nearest and (is_ours or nearest[0] not in variables):
            messages[name] = f"{path}, line {line}: {name} is not a setting. Did you mean {nearest[0]}?"
    return messages


def _read_assignments(path: Path) -> list[_Assignment]:
    """Returns the file's assignments in order, with their names in capitals."""
    if not path.is_file():  # Some people name a virtual environment `.env`.
        return []
    text = read_text(path)
    with _capture_dotenv_warnings() as warnings:
        values = dotenv_values(stream=io.StringIO(text), interpolate=False)

    bad_lines = [_line_of_warning(warning, text) for warning in warnings]
    assignments = []
    for name, value in values.items():
        line = _line_of_name(name, text)
        if value is None:
            bad_lines.append(line)
        else:
            assignments.append(_Assignment(line, name.upper(), value))
    if bad_lines:
        raise SettingsError(f"{path}, line {min(bad_lines)}: can't be read. Write it as NAME=value.")
    return sorted(assignments)


@contextmanager
def _capture_dotenv_warnings() -> Iterator[list[logging.LogRecord]]:
    """dotenv skips a line that it can't parse, and tells of that only in its log."""
    logger = logging.getLogger("dotenv")
    logger.setLevel(logging.WARNING)
    logger.propagate = False
    handler = BufferingHandler(capacity=sys.maxsize)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)


def _line_of_warning(warning: logging.LogRecord, text: str) -> int:
    """dotenv counts the blank lines before a statement as its start, so this skips them."""
    start = int(re.sub(r"\D", "", warning.getMessage()) or 1)
    lines = enumerate(text.split("\n"), 1)
    return next((number for number, line in lines if number >= start and line.strip()), start)


def _line_of_name(name: str, text: str) -> int:
    """Returns the last line that starts with the name, since the last assignment wins."""
    start = re.compile(rf"\s*(export\s+)?'?{re.escape(name)}'?\s*(=|#|$)")
    lines = enumerate(text.split("\n"), 1)
    return max((number for number, line in lines if start.match(line)), default=1)
