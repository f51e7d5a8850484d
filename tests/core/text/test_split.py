from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from core.text.split import split_markdown


def code_in(markdown):
    return "".join(token.content for token in MarkdownIt().parse(markdown) if token.type == "fence")


@given(st.lists(st.sampled_from(["```", "~~~", "\n", "\n\n", " ", "word", "x" * 90, "- "]), max_size=150).map("".join))
def test_pieces_fit_and_lose_no_words(text):
    pieces = split_markdown(text, 200)
    assert all(len(piece) <= 200 for piece in pieces)
    assert [c for piece in pieces for c in piece if c.isalpha()] == [c for c in text if c.isalpha()]


@given(st.lists(st.text("ab *#<&", max_size=60), min_size=1, max_size=40))
def test_code_stays_code_in_every_piece(lines):
    code = "".join(f"{line}\n" for line in lines)
    assert "".join(map(code_in, split_markdown(f"Before.\n\n```sh\n{code}```\n\nAfter.", 200))) == code


def test_it_prefers_to_split_between_paragraphs():
    first, second = "one line\n" * 12, "another\n" * 14
    assert split_markdown(f"{first}\n{second}", 200) == [f"{first}\n", second]
