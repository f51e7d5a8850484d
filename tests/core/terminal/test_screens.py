import io
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from structlog.testing import capture_logs

from core.terminal import glyphs
from core.terminal.cells import COLUMNS, ROWS, grid
from core.terminal.picture import picture
from core.text.escapes import keep_only_colours
from core.text.masking.content import Content
from core.text.masking.masker import Masker
from core.values import Frame


def frame(ansi, cursor=None):
    return Frame(ansi=keep_only_colours(ansi), cursor=cursor, is_full_screen=True)


def cells_of(ansi, cursor=None):
    """Draws the screen, and returns the picture of each column of its first row."""
    image = Image.open(io.BytesIO(picture(frame(ansi, cursor))))
    return [image.crop((18 + 14 * column, 18, 18 + 14 * (column + 1), 18 + 28)) for column in range(COLUMNS)]


def count_different(cells):
    return len({cell.tobytes() for cell in cells})


@pytest.fixture
def no_system_fonts(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_DIRS", str(tmp_path))
    monkeypatch.setattr(glyphs, "fonts", cache(glyphs.fonts.__wrapped__))
    glyphs.glyph.cache_clear()
    yield
    glyphs.glyph.cache_clear()


PIECES = [
    "\x1b[",
    "\x1b]8;;",
    "\a",
    "38;5;",
    "48;2;",
    "999",
    "7",
    "m",
    ";",
    "\n",
    "\r",
    "日",
    "\u0301",
    "x" * 70,
    "\x9b",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.tuples(st.integers(0, 200), st.integers(0, 200)))
def test_any_screen_fills_the_grid_exactly_with_printable_cells(ansi, cursor):
    rows = grid(frame(ansi, cursor))
    assert [sum(cell.width for cell in row) for row in rows] == [COLUMNS] * ROWS
    assert all(cell.text.isprintable() for row in rows for cell in row)


def test_the_picture_has_colours_and_the_cursor():
    cells = cells_of("\x1b[48;2;1;2;250m \x1b[0m\x1b[38;2;250;2;1m█\x1b[0m", cursor=(0, 2))
    blue, red, cursor, blank = (cell.getpixel((7, 14)) for cell in cells[:4])
    assert (blue, red, min(cursor) > 200, max(blank) < 40) == ((1, 2, 250), (250, 2, 1), True, True)


def test_lines_join_across_cells():
    across, down = (cell.convert("L") for cell in cells_of("─│")[:2])
    assert any(all(across.getpixel((x, y)) > 150 for x in range(across.width)) for y in range(across.height))
    assert any(all(down.getpixel((x, y)) > 150 for y in range(down.height)) for x in range(down.width))


def test_wide_characters_are_drawn_and_take_two_columns():
    cells = cells_of("日本한🚀\U0003fffd  x 日x")
    assert count_different(cells[0:12:2]) == 6  # The fifth is a character that no font has.
    assert cells[12] == cells[16]


def test_other_scripts_symbols_and_styles_each_look_different():
    cells = cells_of("Жλé⣿⠋✓\U0010fffdl\x1b[1ml\x1b[0;3ml\x1b[0;4ml\x1b[0m ")
    assert count_different(cells[:12]) == 12


def test_with_no_fonts_ascii_is_drawn_and_other_characters_keep_their_columns(no_system_fonts):
    with capture_logs() as logs:
        cells = cells_of("ab 日本a\x1b[1mb")
    assert count_different(cells[:4]) == 4
    assert cells[3:5] == cells[5:7]
    assert cells[7] == cells[0]
    assert ["fonts-dejavu-core" in line["event"] for line in logs] == [True]


def on_screen(ansi):
    return Masker().hide(ansi, Content.SCREEN)


def test_a_secret_is_masked_in_place_through_colours_wraps_and_margins():
    secret = "ghp_\x1b[1m" + "a1" * 18
    assert on_screen(f"│\x1b[31m{secret}│\nnext") == f"│\x1b[31m[sec\x1b[1mret]{' ' * 32}│\nnext"
    for margin in ("", "    "):
        rows = on_screen(f"{'.' * 110}ghp_a1a1a1\n{margin}{'a1' * 15} end").split("\n")
        assert rows == [f"{'.' * 110}[secret]  ", f"{margin}{' ' * 30} end"]
