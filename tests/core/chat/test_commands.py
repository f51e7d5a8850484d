import pytest

from core.chat.inbound.commands import argument_in, command_in
from core.chat.inbound.manual_commands import as_typed


@pytest.mark.parametrize("text", ["!stop", " !STOP ", "!Stop please", "!stop!!", "`!stop`", "*!stop*", "_!stop_"])
def test_stop_as_people_type_it(text):
    assert command_in(text) == "stop"


@pytest.mark.parametrize("text", ["stop", "!stopwatch", "!run-time is slow", "what does !stop do?"])
def test_what_is_no_command(text):
    assert command_in(text) is None


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("!run ls *", "ls *"),
        ("`!run ls`", "ls"),
        ("`!run` ls", "ls"),
        ("```\n!run ls\n```", "ls"),
        ("!run `ls -l`", "ls -l"),
        ("!run echo `date` `id`", "echo `date` `id`"),
        ("!run ```bash\nls\npwd\n```", "ls\npwd"),
        ("!run ```Bash \nls```", "ls"),
        ("!run\n```ls\npwd```", "ls\npwd"),
        ("!run go test ./… —race\u00a0‘a—b’", "go test ./... --race 'a—b'"),
    ],
)
def test_what_a_chat_client_adds_to_a_command_is_undone(text, meant):
    assert (command_in(text), as_typed(argument_in(text))) == ("run", meant)


async def test_a_block_in_another_language_is_not_given_to_bash(converse):
    say = await converse()
    assert "marked python, so I ran nothing" in (await say("!run ```python\nok = 2 > one\n```")).text
    assert (await say("!run ```python3 --version\ntest ! -e one```")).type == "answered"
