import io

from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from core.terminal.cells import COLUMNS, ROWS, grid
from core.terminal.picture import picture
from core.text.escapes import keep_only_colours
from core.text.masking.content import Content
from core.text.masking.masker import Masker
from core.values import Frame


def frame(ansi, cursor=None):
    return Frame(ansi=keep_only_colours(ansi), cursor=cursor, is_full_screen=True)


def cells_of(screen, first, last, row=0):
    """That part of the picture, by columns."""
    image = Image.open(io.BytesIO(picture(screen)))
    return image.crop((18 + 14 * first, 18 + 28 * row, 18 + 14 * (last + 1), 18 + 28 * (row + 1)))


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
    screen = frame("\x1b[48;2;1;2;250m \x1b[0m\x1b[38;2;250;2;1m█\x1b[0m", cursor=(0, 2))
    blue, red, cursor, blank = (cells_of(screen, column, column).getpixel((7, 14)) for column in range(4))
    assert (blue, red, min(cursor) > 200, max(blank) < 40) == ((1, 2, 250), (250, 2, 1), True, True)


def test_lines_join_across_cells():
    across = cells_of(frame("───"), 0, 2).convert("L")
    assert any(all(across.getpixel((x, y)) > 150 for x in range(across.width)) for y in range(across.height))
    down = cells_of(frame("│"), 0, 0).convert("L")
    assert any(all(down.getpixel((x, y)) > 150 for y in range(down.height)) for x in range(down.width))


def test_wide_characters_are_drawn_and_take_two_columns():
    assert len({cells_of(frame(text), 0, 1).tobytes() for text in ("日", "本", "한", " ")}) == 4
    assert cells_of(frame("日x"), 2, 2) == cells_of(frame("  x"), 2, 2)


def on_screen(ansi):
    return Masker().hide(ansi, Content.SCREEN)


def test_a_secret_is_masked_in_place_through_colours_wraps_and_margins():
    secret = "ghp_\x1b[1m" + "a1" * 18
    assert on_screen(f"│\x1b[31m{secret}│\nnext") == f"│\x1b[31m[sec\x1b[1mret]{' ' * 32}│\nnext"
    for margin in ("", "    "):
        rows = on_screen(f"{'.' * 110}ghp_a1a1a1\n{margin}{'a1' * 15} end").split("\n")
        assert rows == [f"{'.' * 110}[secret]  ", f"{margin}{' ' * 30} end"]
