from hypothesis import given
from hypothesis import strategies as st

from core.text import clip, excerpt, plain


@given(st.text(), st.integers(1, 100))
def test_a_clip_fits(text, limit):
    assert len(clip(text, limit)) <= limit


@given(st.lists(st.integers(0, 900), max_size=60))
def test_an_excerpt_fits(lengths):
    assert len(excerpt("\n".join("x" * length for length in lengths), lines=16, size=1000)) <= 1000


def test_one_long_line_gets_the_room_that_short_ones_leave():
    assert excerpt("a\n" * 9 + "x" * 5000, lines=16, size=1000).count("x") > 900


@given(st.text(st.sampled_from("\x1b[]0;m\a\r\n\b\x9ba")))
def test_plain_text_cannot_control_a_terminal(output):
    assert plain(output).replace("\n", "").isprintable()
