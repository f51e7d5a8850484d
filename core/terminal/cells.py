"""Turns a screen into a grid of cells, each with its character and colours."""

from dataclasses import dataclass, replace
from functools import lru_cache

from rich.ansi import AnsiDecoder
from rich.color import blend_rgb
from rich.color_triplet import ColorTriplet
from rich.console import Console
from rich.style import Style
from rich.terminal_theme import TerminalTheme
from wcwidth import wcwidth

from core.values import Frame

COLUMNS = 120
ROWS = 36
_MIN_CONTRAST = 70
_BLACK = ColorTriplet(0, 0, 0)
_WHITE = ColorTriplet(255, 255, 255)

_THEME = TerminalTheme(
    background=(22, 24, 29),
    foreground=(216, 220, 227),
    normal=[
        *((22, 24, 29), (232, 98, 98), (126, 196, 108), (222, 184, 96)),
        *((44, 92, 184), (196, 124, 218), (80, 188, 198), (200, 204, 212)),
    ],
    bright=[
        *((112, 120, 136), (255, 130, 130), (156, 226, 136), (250, 216, 124)),
        *((124, 172, 255), (226, 156, 246), (116, 220, 230), (255, 255, 255)),
    ],
)


@dataclass(frozen=True)
class CellStyle:
    ink: ColorTriplet = _THEME.foreground_color
    paper: ColorTriplet = _THEME.background_color
    bold: bool = False
    italic: bool = False
    underline: bool = False

    def reversed(self) -> "CellStyle":
        return replace(self, ink=self.paper, paper=self.ink)


@dataclass(frozen=True)
class Cell:
    text: str = " "
    look: CellStyle = CellStyle()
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
    decoder = AnsiDecoder()
    console = Console()
    rows = []
    for line in ansi.split("\n")[:ROWS]:
        segments = decoder.decode_line(line).render(console)
        cells = [Cell(text, _look_of(segment.style)) for segment in segments for text in columns(segment.text)]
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


@lru_cache(1024)
def _look_of(style: Style | None) -> CellStyle:
    if not style:
        return CellStyle()
    ink = style.color.get_truecolor(_THEME) if style.color else _THEME.foreground_color
    paper = style.bgcolor.get_truecolor(_THEME, foreground=False) if style.bgcolor else _THEME.background_color
    number = style.color.number if style.color else None
    if style.bold and number is not None and number < 8:  # Terminals show bold text in the bright colour.
        ink = _THEME.ansi_colors[number + 8]
    if style.dim:
        ink = blend_rgb(ink, paper, 0.4)
    # The program chose a numbered colour with another palette in mind, so ours may leave too little contrast.
    if number is not None and number < 16 and abs(_lightness(ink) - _lightness(paper)) < _MIN_CONTRAST:
        ink = blend_rgb(ink, _BLACK if _lightness(paper) > 128 else _WHITE, 0.45)
    look = CellStyle(ink, paper, bool(style.bold), bool(style.italic), bool(style.underline))
    return look.reversed() if style.reverse else look


def _lightness(colour: ColorTriplet) -> float:
    return 0.3 * colour.red + 0.59 * colour.green + 0.11 * colour.blue
