import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from bots.slack.incoming import read_message
from bots.slack.render import ANSWER_LIMIT, lay_out, render
from bots.slack.rich_text import from_markdown, literal, preformatted, section
from bots.slack.text import escape
from core.ports.posts import Answer
from core.text.wording import fenced
from tests.bots.texts import TEXTS
from tests.fakes.slack import check_blocks, shown


@pytest.mark.parametrize(
    ("raw", "typed"),
    [
        ("<@UBOT> ls &amp;&amp; cat &lt;a &gt;b &amp;lt;", "ls && cat <a >b &lt;"),
        ("<@UBOT|shellhand>: ping <http://db.example.com|db.example.com>", "ping db.example.com"),
        ("curl <https://example.com/?a=1&amp;b=2> <@UBOT>", "curl https://example.com/?a=1&b=2"),
        ("<@UBOT> ssh <mailto:me@example.com|me@example.com>", "ssh me@example.com"),
        ("<@UBOT> read <https://example.com|this> in <#C1|ops>", "read this (https://example.com) in #ops"),
        ("hey <@UBOT> tell <@UBOB> <!here>", "hey @shellhand tell @UBOB @here"),
    ],
)
def test_a_message_reaches_the_model_as_typed(raw, typed):
    incoming = read_message({"channel": "C1", "ts": "1.000001", "user": "U1", "text": raw}, "UBOT")
    assert (incoming.text, incoming.to) == (typed, "bot")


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
