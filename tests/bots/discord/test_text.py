import re
from datetime import UTC, datetime

from hypothesis import assume, given

from bots.discord.markdown import escape, from_markdown
from bots.discord.render import LIMIT, lay_out, render
from core.events import ActionEnded, ActionStarted, ApprovalRequested
from core.ports.posts import Answer, Card, File, Note, Step
from core.text.wording import fenced
from tests.bots.texts import TEXTS
from tests.fakes.discord_server import as_read


def sent(markdown):
    return [render(post, str) for post in lay_out(Answer(markdown, "Answer")) if not isinstance(post, File)]


@given(TEXTS)
def test_any_code_survives_splitting_within_the_limit(code):
    contents = sent(fenced(f"a{code}a"))
    assert all(len(content) <= LIMIT and content.count("```") == 2 for content in contents)
    assert "".join(map(as_read, contents)).replace("\n", "") == f"Answera{code}a".replace("\n", "")


@given(TEXTS)
def test_any_markdown_fits_and_keeps_its_words(markdown):
    contents = sent(f"word {markdown}")
    assert all(0 < len(content) <= LIMIT for content in contents)
    if not re.search(r"```|~~~|\][(:]", markdown):  # A fence's tag is dropped, and an address is encoded.
        assert "".join(contents).count("😀") == markdown.count("😀")


@given(TEXTS)
def test_plain_text_shows_as_it_is(text):
    assert "```" not in escape(text)
    assume("http" not in text and "<@" not in text)  # The fake's reader is too simple for these.
    assert as_read(escape(text)) == text


@given(TEXTS)
def test_steps_cards_and_notes_fit(text):
    action = ActionStarted(call="c", tool="run", thought=text, input=text)
    request = ApprovalRequested(
        **dict.fromkeys(("thought", "subject", "reason", "sandbox", "fingerprint"), text),
        tool="run",
        risk="risky",
        needed=2,
        part=0,
        concerns=(),
        expires_at=datetime.now(UTC),
        approvers=["1" * 19] * 30,
    )
    for post in (
        Step(action, ActionEnded(action=1, ok=True, output=text, status=text)),
        Card(request),
        Note("failed", text),
    ):
        assert len(render(post, "<@&{}>".format)) <= LIMIT


def test_code_that_discord_cannot_fence_also_comes_exact_as_a_file():
    assert lay_out(Answer(fenced("a ``` b"), None))[1:] == [File("code-1.txt", b"a ``` b\n")]


def test_the_dialect():
    markdown = (
        "#### Title\n\n__bold__ snake_case 2 \\* 3 `a*b` [docs](https://a.b/c_d_)\n\n3. one\n   - inner\n\n> quote"
    )
    assert from_markdown(markdown) == (
        "### Title\n\n**bold** snake_case 2 \\* 3 `a*b` docs (https://a.b/c_d_)\n\n3. one\n   - inner\n\n> quote"
    )


def test_a_wide_table_fits_a_phone_and_keeps_its_alignment():
    header = "| host | " + " | ".join(f"column {number}" for number in range(5)) + " |"
    lines = from_markdown(f"{header}\n|--|{'--:|' * 5}\n| db-1 | 1 | 2 | 3 | 4 | 5 |").splitlines()
    assert max(map(len, lines)) <= 40
    assert lines[3].split() == ["db-1", "1", "2", "3"]
    assert len(lines[3]) == len(lines[1])


def test_splitting_keeps_a_code_line_inline_code_and_an_address_whole():
    line, inline, address = "x " * 700, "`find . -name *.py -o -name __init__.py`", "https://a.bc/d/__init__.py"
    for whole, markdown in [(line, "word " * 150 + f"\n{fenced(line + '.')}"), (inline, "word " * 388 + inline)]:
        assert any(whole in content for content in sent(markdown))
    assert from_markdown(address) == address
