import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.text.cutting import clip, excerpt
from core.text.escapes import plain_text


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
    assert plain_text(output).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ("\x1b[1;31mred\x1b(B\x1b[m \x1b7\x1b[?25lsaved\x1b8", "red saved"),
        ("\x1b]0;title\aa \x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\", "a link"),
        ("\x1b]0;unfinished\nnext line\nbell\a", "0;unfinished\nnext line\nbell\\x07"),
        ("a\x1b(\nb\x1b", "a\\x1b(\nb\\x1b"),
    ],
)
def test_escape_sequences_go_and_the_text_around_them_stays(output, shown):
    assert plain_text(output) == shown


@pytest.mark.parametrize(("start", "unit"), [("", "\x1b]"), ("", "\x1bP"), ("\x1b[", "0"), ("\x1b", " ")])
def test_no_unfinished_sequence_stalls_it(start, unit):
    """A stall would run into the test's timeout."""
    assert plain_text(f"{start}{unit * 500_000}\nend").endswith("\nend")


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ("a,b\r\n1,2\r\n", "a,b\n1,2\n"),
        (
            "Receiving objects:  5% (1/20)\rReceiving objects: 100% (20/20), done.\n",
            "Receiving objects: 100% (20/20), done.\n",
        ),
        (
            "\r 10%|█   | 1/10 [00:01<00:09, 1.0it/s]\r100%|████| 10/10 [00:10<00:00, 1.0it/s]",
            "100%|████| 10/10 [00:10<00:00, 1.0it/s]",
        ),
        ("  0  0 --:--:-- --:--:--  0\r100  9  0:00:01  0:00:01  9", "100  9  0:00:01  0:00:01  9"),
        ("10%\r55%\r100%", "100%"),
        ("\rstep 1\rstep 2", "step 2"),
        ("working\r\x1b[Kdone", "done"),
        ("working\r       \rdone", "done"),
    ],
)
def test_a_redrawn_line_shows_its_last_state(output, shown):
    assert plain_text(output) == shown


@pytest.mark.parametrize(
    "output",
    [
        "amount\r name\n120\r alice\n5%\r north\n",
        "id,amount\r1,100\r2,200",
        "2021,10%\r2022,20%",
        "north 10%\rsouth 20%",
        "1\r12\r123",
        "row 1\rrow 2",
        "id, rate\r1, 5%\r2, 7%",
        "2024/01 500\r2024/02 700",
        "host1,5 MB/s\rhost2,9 MB/s",
        "Order 1 of 3 shipped\rOrder 2 of 3 lost",
        "1/2/2024\r1/3/2024",
    ],
)
def test_any_other_carriage_return_is_shown_with_the_text_before_it(output):
    assert plain_text(output) == output.replace("\r", "\\x0d")
