"""Reads a screen's colour codes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from rich.ansi import AnsiDecoder
from rich.color import blend_rgb
from rich.color_triplet import ColorTriplet
from rich.console import Console
from rich.style import Style
from rich.terminal_theme import TerminalTheme

_CONSOLE = Console()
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

    @cached_property
    def css(self) -> str:
        rules = {
            f"color:{self.ink.hex}": True,
            f"background:{self.paper.hex}": self.paper != _THEME.background_color,
            "font-weight:bold": self.bold,
            "font-style:italic": self.italic,
            "text-decoration:underline": self.underline,
        }
        return ";".join(rule for rule, applies in rules.items() if applies)

    def reversed(self) -> "CellStyle":
        return replace(self, ink=self.paper, paper=self.ink)


class Run(NamedTuple):
    text: str
    look: CellStyle


def runs_by_line(ansi: str) -> Iterator[tuple[Run, ...]]:
    style = Style.null()  # A colour goes on into the next line.
    for line in ansi.split("\n"):
        runs, style = _decode_line(line, style)
        yield runs


@lru_cache(512)  # From one live screen to the next, most lines stay or only move.
def _decode_line(line: str, style: Style) -> tuple[tuple[Run, ...], Style]:
    decoder = AnsiDecoder()
    decoder.style = style
    segments = decoder.decode_line(line).render(_CONSOLE)
    return tuple(Run(segment.text, _look_of(segment.style)) for segment in segments), decoder.style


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
