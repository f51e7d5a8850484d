"""Draws single characters with the system's fonts."""

from contextlib import suppress
from functools import cache, lru_cache

import structlog
from PIL import Image, ImageDraw, ImageFont

# At this font size, the box drawing of DejaVu Sans Mono fills a cell exactly. All four are in pixels.
_FONT_SIZE = 24
CELL_WIDTH = 14
CELL_HEIGHT = 28
BASELINE = 22

# Pillow looks for these names in the system's font folders. The first font that has a character draws it.
_MONOSPACED = ("DejaVuSansMono.ttf", "LiberationMono-Regular.ttf", "Menlo.ttc")
_MONOSPACED_BOLD = ("DejaVuSansMono-Bold.ttf", "LiberationMono-Bold.ttf")
_SYMBOLS = ("DejaVuSans.ttf", "Symbola_hint.ttf", "Symbola.ttf")
_CJK = ("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc")

_UNASSIGNED = "\U0010ffff"  # No font has this character, so it shows how a font draws one that it lacks.
_ITALIC_SLANT = 0.18

logger = structlog.get_logger()

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


@lru_cache(4096)
def glyph(text: str, width: int, bold: bool, italic: bool) -> Image.Image:
    """Returns the mask of one character with its combining marks. A character that no font has is an empty box."""
    for font in fonts(bold=bold):
        if _draw(text[0], font, width) != _draw(_UNASSIGNED, font, width):
            mask = _draw(text, font, width)
            return _slant(mask) if italic else mask
    return _draw_placeholder(width)


@cache
def fonts(*, bold: bool) -> list[Font]:
    """Returns the fonts in order of preference. The last is Pillow's own, which has little more than ASCII."""
    if bold:
        return _load(_MONOSPACED_BOLD) + fonts(bold=False)
    monospaced = _load(_MONOSPACED)
    if not monospaced:
        logger.warning("Pictures of the screen need a monospaced font to look right. Install fonts-dejavu-core.")
    return [*monospaced, *_load(_SYMBOLS + _CJK), ImageFont.load_default(_FONT_SIZE)]


def _load(names: tuple[str, ...]) -> list[Font]:
    installed: list[Font] = []
    for name in names:
        with suppress(OSError):
            installed.append(ImageFont.truetype(name, _FONT_SIZE))
    return installed


def _draw(text: str, font: Font, width: int) -> Image.Image:
    """Centres a narrow character in its cell, and squeezes a wide one to fit."""
    advance = round(font.getlength(text[0]))
    mask = Image.new("L", (max(width, advance), CELL_HEIGHT))
    left = (mask.width - advance) // 2
    ImageDraw.Draw(mask).text((left, BASELINE), text, 255, font, anchor="ls")
    return mask.resize((width, CELL_HEIGHT))


def _slant(mask: Image.Image) -> Image.Image:
    """Stands in for an italic font, which Debian's small package of DejaVu lacks."""
    shear = (1, _ITALIC_SLANT, -_ITALIC_SLANT * CELL_HEIGHT / 2, 0, 1, 0)
    return mask.transform(mask.size, Image.Transform.AFFINE, shear, Image.Resampling.BICUBIC)


def _draw_placeholder(width: int) -> Image.Image:
    mask = Image.new("L", (width, CELL_HEIGHT))
    ImageDraw.Draw(mask).rectangle((2, 5, width - 3, BASELINE), outline=160)
    return mask
