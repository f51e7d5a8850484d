"""A screen as a grid: what is in each cell, and in which colours."""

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

COLUMNS, ROWS = 120, 36
_LEAST_CONTRAST = 70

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
class Look:
    ink: ColorTriplet = _THEME.foreground_color
    paper: ColorTriplet = _THEME.background_color
    bold: bool = False
    italic: bool = False
    underline: bool = False

    def reversed(self) -> "Look":
        return replace(self, ink=self.paper, paper=self.ink)


@dataclass(frozen=True)
class Cell:
    text: str = " "
    look: Look = Look()
    width: int = 1  # In columns.


def columns(text: str) -> list[str]:
    """What each column holds. The second column of a wide character is empty."""
    found: list[str] = []
    for character in text:
        width = wcwidth(character)
        if width == 0 and found:
            found[-1 if found[-1] else -2] += character
        else:
            found += [character, ""] if width == 2 else [character]
    return found


def grid(frame: Frame) -> list[list[Cell]]:
    """Every row at full width, with the cursor as a cell in reverse."""
    decoder, console = AnsiDecoder(), Console()
    rows: list[list[Cell]] = []
    for line in frame.ansi.split("\n")[:ROWS]:
        segments = decoder.decode_line(line).render(console)
        cells = [Cell(text, _look(segment.style)) for segment in segments for text in columns(segment.text)]
        rows += [cells[start : start + COLUMNS] for start in range(0, len(cells) or 1, COLUMNS)]
    rows = [row + [Cell()] * (COLUMNS - len(row)) for row in (rows + [[]] * ROWS)[:ROWS]]
    if frame.cursor:
        row, column = rows[min(frame.cursor[0], ROWS - 1)], min(frame.cursor[1], COLUMNS - 1)
        row[column] = Cell(row[column].text, row[column].look.reversed())
    return [_joined(row) for row in rows]


def _joined(row: list[Cell]) -> list[Cell]:
    """The two columns of a wide character become one cell."""
    cells: list[Cell] = []
    for cell in row:
        cells.append(replace(cells.pop(), width=2) if cells and not cell.text else replace(cell, text=cell.text or " "))
    return cells


@lru_cache(1024)
def _look(style: Style | None) -> Look:
    if not style:
        return Look()
    ink = style.color.get_truecolor(_THEME) if style.color else _THEME.foreground_color
    paper = style.bgcolor.get_truecolor(_THEME, foreground=False) if style.bgcolor else _THEME.background_color
    if style.bold and style.color and style.color.number in range(8):  # As terminals do. Bold black is grey.
        ink = _THEME.ansi_colors[(style.color.number or 0) + 8]
    if style.dim:
        ink = blend_rgb(ink, paper, 0.4)
    is_from_palette = style.color and style.color.number in range(16)  # The program had another palette in mind.
    if is_from_palette and abs(_lightness(ink) - _lightness(paper)) < _LEAST_CONTRAST:
        ink = blend_rgb(ink, ColorTriplet(0, 0, 0) if _lightness(paper) > 128 else ColorTriplet(255, 255, 255), 0.45)
    look = Look(ink, paper, bool(style.bold), bool(style.italic), bool(style.underline))
    return look.reversed() if style.reverse else look


def _lightness(colour: ColorTriplet) -> float:
    return 0.3 * colour.red + 0.59 * colour.green + 0.11 * colour.blue
