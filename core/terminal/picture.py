"""A screen as a PNG."""

import io
import threading
from functools import cache, lru_cache

import noto_cjk_sans_otc
import pymupdf_fonts
from PIL import Image, ImageDraw, ImageFont

from core.terminal.cells import COLUMNS, ROWS, Look, grid
from core.values import Frame

# At this size Cascadia's box drawing fills a cell exactly.
_SIZE, _WIDTH, _HEIGHT, _BASELINE = 24, 14, 28, 22
_MARGIN = 18
_UNASSIGNED = "\U0010ffff"
_FONTS_IN_USE = threading.Lock()  # A FreeType face serves one thread at a time.


def picture(frame: Frame) -> bytes:
    image = Image.new("RGB", (COLUMNS * _WIDTH + 2 * _MARGIN, ROWS * _HEIGHT + 2 * _MARGIN), Look().paper)
    pen = ImageDraw.Draw(image)
    with _FONTS_IN_USE:
        for number, row in enumerate(grid(frame)):
            left, top = _MARGIN, _MARGIN + number * _HEIGHT
            for cell in row:
                look, right = cell.look, left + cell.width * _WIDTH
                pen.rectangle((left, top, right - 1, top + _HEIGHT - 1), look.paper)
                if cell.text != " ":
                    image.paste(look.ink, (left, top), _glyph(cell.text, right - left, look.bold, look.italic))
                if look.underline:
                    pen.line((left, top + _BASELINE + 3, right - 1, top + _BASELINE + 3), look.ink)
                left = right
    png = io.BytesIO()
    image.save(png, "PNG")
    return png.getvalue()


@lru_cache(4096)
def _glyph(text: str, width: int, bold: bool, italic: bool) -> Image.Image:
    """As a mask, from the first font that has it."""
    cascadia = "cascadia" + "b" * bold + "i" * italic
    for name in (cascadia, "fimo", "symbol2", "symbol1", "cjk"):
        if (mask := _drawn(text, _font(name), width)) != _drawn(_UNASSIGNED, _font(name), width):
            return mask
    return _drawn(_UNASSIGNED, _font(cascadia), width)


def _drawn(text: str, font: ImageFont.FreeTypeFont, width: int) -> Image.Image:
    natural = max(width, round(font.getlength(text[0])))
    mask = Image.new("L", (natural, _HEIGHT))
    ImageDraw.Draw(mask).text(((natural - font.getlength(text[0])) // 2, _BASELINE), text, 255, font, anchor="ls")
    return mask.resize((width, _HEIGHT))


@cache
def _font(name: str) -> ImageFont.FreeTypeFont:
    source = str(noto_cjk_sans_otc.FONT_PATH) if name == "cjk" else io.BytesIO(pymupdf_fonts.myfont(name))
    return ImageFont.truetype(source, _SIZE)
