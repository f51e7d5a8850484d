"""A screen as plain text. The model must always know where the cursor is, and people want to read the screen."""

import json

from core.terminal.cells import columns
from core.text.escapes import strip_escapes
from core.values import Frame

_CURSOR = "▮"


def text_for_model(ansi: str, row: int, column: int) -> str:
    text, covered = _with_cursor(ansi, row, column)
    return f"{text}\nCursor info: row={row}, col={column}, char={json.dumps(covered, ensure_ascii=False)}"


def text_for_people(frame: Frame) -> str:
    if frame.cursor:
        text, covered = _with_cursor(frame.ansi, *frame.cursor)
        if covered == " ":
            return text
    return "\n".join(_lines(frame.ansi)).rstrip("\n")


def _with_cursor(ansi: str, row: int, column: int) -> tuple[str, str]:
    """Returns the text with the cursor's mark, and the character that the mark covers."""
    lines = _lines(ansi)
    lines += [""] * (row + 1 - len(lines))
    cells = columns(lines[row])
    cells += [" "] * (column + 1 - len(cells))
    covered = cells[column] or cells[column - 1]  # The second column of a wide character is empty.
    cells[column] = _CURSOR
    lines[row] = "".join(cells)
    return "\n".join(lines).rstrip("\n"), covered


def _lines(ansi: str) -> list[str]:
    return [line.rstrip(" ") for line in strip_escapes(ansi).split("\n")]
