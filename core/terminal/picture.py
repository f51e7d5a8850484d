"""Draws a screen as a PNG."""

import io
import threading

from PIL import Image

from core.terminal.cells import COLUMNS, ROWS, Cell, grid
from core.terminal.colours import CellStyle
from core.terminal.glyphs import BASELINE, CELL_HEIGHT, CELL_WIDTH, glyph
from core.values import Frame

_MARGIN = 18
_UNDERLINE = BASELINE + 3
_FONT_LOCK = threading.Lock()  # A FreeType face serves one thread at a time.


def picture(frame: Frame) -> bytes:
    size = (COLUMNS * CELL_WIDTH + 2 * _MARGIN, ROWS * CELL_HEIGHT + 2 * _MARGIN)
    image = Image.new("RGB", size, CellStyle().paper)
    with _FONT_LOCK:
        for row_number, row in enumerate(grid(frame)):
            top = _MARGIN + row_number * CELL_HEIGHT
            left = _MARGIN
            for cell in row:
                _draw_cell(image, cell, left, top)
                left += cell.width * CELL_WIDTH
    png = io.BytesIO()
    image.save(png, "PNG")
    return png.getvalue()


def _draw_cell(image: Image.Image, cell: Cell, left: int, top: int) -> None:
    look = cell.look
    width = cell.width * CELL_WIDTH
    image.paste(look.paper, (left, top, left + width, top + CELL_HEIGHT))
    if not cell.text.isspace():
        image.paste(look.ink, (left, top), glyph(cell.text, width, look.bold, look.italic))
    if look.underline:
        image.paste(look.ink, (left, top + _UNDERLINE, left + width, top + _UNDERLINE + 1))
