import pytest

from core.chat.commands import command_in


@pytest.mark.parametrize("text", ["!stop", " !STOP ", "!Stop please", "!stop!!", "`!stop`", "*!stop*", "_!stop_"])
def test_stop_as_people_type_it(text):
    assert command_in(text) == "stop"


@pytest.mark.parametrize("text", ["stop", "!stopwatch", "what does !stop do?"])
def test_what_is_no_command(text):
    assert command_in(text) is None
