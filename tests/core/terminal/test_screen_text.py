import pytest

from core.terminal.text import text_for_people
from core.values import Frame


@pytest.mark.parametrize(
    ("cursor", "text"),
    [
        ((0, 7), "日本 a ▮\nb"),
        ((0, 5), "日本 a\nb"),
        ((0, 1), "日本 a\nb"),
        ((2, 0), "日本 a\nb\n▮"),
        (None, "日本 a\nb"),
    ],
)
def test_the_cursor_hides_no_character_and_shows_only_where_the_program_shows_it(cursor, text):
    assert text_for_people(Frame(ansi="\x1b[1m日本\x1b[0m a  \nb\n\n", cursor=cursor, is_full_screen=False)) == text
