import html

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from bots.slack.render import ANSWER_LIMIT, lay_out, render
from bots.slack.rich_text import from_markdown, literal, preformatted, section
from bots.slack.text import escape, fit_for_edit
from core.ports.posts import Answer
from core.text.wording import fenced
from tests.bots.texts import TEXTS
from tests.fakes.slack import check_blocks, shown


def test_code_is_never_altered():
    code = "# tidy up\necho 2 * 3 * 4 && ls **/*.py <in\n    indented `x`"
    assert from_markdown(f"```sh\n{code}\n```") == [preformatted(code)]
    assert from_markdown("`a < *b*` is **so**") == [
        section(literal("a < *b*", "code"), literal(" is "), literal("so", "bold"))
    ]


@given(TEXTS)
def test_any_code_survives_splitting_within_the_limits(code):
    assume("`" * 400 not in code)
    posts = lay_out(Answer(fenced(f"a{code}a"), None))
    for post in posts:
        check_blocks(render(post).blocks)
        assert "<" not in render(post).text
    assert "".join(shown(render(post)._asdict()) for post in posts).replace("\n", "") == f"a{code}a".replace("\n", "")


def test_lists_tables_and_links():
    markdown = "3. one\n   - inner\n4. [docs](https://example.com)\n\n| a | long |\n|---|---|\n| 日本 | `b` |"
    first, inner, second, _ = from_markdown(markdown)
    assert (first["offset"], second["offset"], inner["indent"], inner["style"]) == (2, 3, 1, "bullet")
    assert shown(render(Answer(markdown, None))._asdict()) == (
        "one\ninner\ndocs (https://example.com)\na     long\n----  ----\n日本  b"
    )


_MARKUP = [
    "\n",
    "\n\n",
    " ",
    "```",
    "`",
    "*",
    "- ",
    "1. ",
    "> ",
    "#",
    "|",
    "-|-",
    "[",
    "](",
    ")",
    "![",
    "a",
    "http://a",
]


@given(st.lists(st.sampled_from(_MARKUP), min_size=1, max_size=60).map("".join))
def test_any_markdown_gives_blocks_that_slack_takes(markdown):
    check_blocks(render(Answer(markdown, "Answer")).blocks)


@pytest.mark.parametrize("unit", ["> ", "- ", "*", "[", "**a "])
def test_deep_nesting_is_no_problem(unit):
    markdown = unit * (ANSWER_LIMIT // len(unit) - 2) + "end"
    assert "end" in shown(render(Answer(markdown, None))._asdict())


@given(st.text("&<>a", max_size=400), st.integers(10, 200))
def test_limits_count_after_escaping(text, limit):
    assert len(escape(text, limit)) <= limit


@given(st.text("&<a日🛑", min_size=1, max_size=9), st.integers(1, 3000))
def test_an_edit_is_cut_between_characters_and_escapes(unit, times):
    escaped = escape(unit * times, 3900)
    fitted = fit_for_edit(escaped)
    assert len(fitted.encode()) <= 4000
    assert html.escape(html.unescape(fitted), quote=False) == fitted
    assert set(html.unescape(fitted)) <= {*html.unescape(escaped), "…"}


def test_a_wide_table_stays_narrow_and_keeps_its_alignment():
    heading = "|".join(f"measurement {number}" for number in range(8))
    [post] = lay_out(Answer(f"{heading}\n{'--:|' * 8}\n{'1234.5|' * 8}", None))
    lines = shown(render(post)._asdict()).splitlines()
    assert max(map(len, lines)) <= 72
    assert lines[2].startswith("       1234.5  ")
