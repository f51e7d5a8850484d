"""Turns a screen into a grid of cells, each with its character and colours."""

from dataclasses import dataclass, replace
from itertools import islice

from wcwidth import wcwidth

from core.terminal.colours import CellStyle, runs_by_line
from core.values import Frame

COLUMNS = 120
ROWS = 36
_PLAIN = CellStyle()


@dataclass(frozen=True)
class Cell:
    text: str = " "
    look: CellStyle = _PLAIN
    width: int = 1  # This counts columns.


def columns(text: str) -> list[str]:
    """Returns the text of each column. The second column of a wide character is empty."""
    texts: list[str] = []
    for character in text:
        width = wcwidth(character)
        if width == 0 and texts:  # A combining mark joins the character before it.
            previous = -1 if texts[-1] else -2
            texts[previous] += character
        elif width == 2:
            texts += [character, ""]
        else:
            texts.append(character)
    return texts


def grid(frame: Frame) -> list[list[Cell]]:
    """Returns every row at full width. The cursor's cell has its colours reversed."""
    rows = _decode_rows(frame.ansi)[:ROWS]
    rows += [[] for _ in range(ROWS - len(rows))]
    for row in rows:
        row.extend([Cell()] * (COLUMNS - len(row)))
    if frame.cursor:
        row = rows[min(frame.cursor[0], ROWS - 1)]
        column = min(frame.cursor[1], COLUMNS - 1)
        row[column] = Cell(row[column].text, row[column].look.reversed())
    return [_join_wide_cells(row) for row in rows]


def _decode_rows(ansi: str) -> list[list[Cell]]:
    """Returns one cell for each column, and wraps a line that is too long."""
    rows = []
    for runs in islice(runs_by_line(ansi), ROWS):
        cells = [Cell(text, run.look) for run in runs for text in columns(run.text)]
        for start in range(0, max(len(cells), 1), COLUMNS):
            rows.append(cells[start : start + COLUMNS])
    return rows


def _join_wide_cells(row: list[Cell]) -> list[Cell]:
    """Makes one cell of the two columns of a wide character."""
    cells: list[Cell] = []
    for cell in row:
        if cell.text:
            cells.append(cell)
        elif cells:
            cells[-1] = replace(cells[-1], width=2)
        else:  # The character's first column ended the row above.
            cells.append(replace(cell, text=" "))
    return cells
