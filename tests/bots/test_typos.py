"""A mistyped command is not taken for a request, and does not pass in silence."""

import pytest

from core.chat.inbound.commands import command_meant
from tests.fakes.model import run


@pytest.mark.parametrize(
    ("meant", "texts"),
    [
        ("stop", ["!stpo", "!STOPP now", "!sotp", "!sto", "! stop", "\uff01stop", "`!stpo`", "!cancel", "!stip"]),
        ("status", ["!staus", "!stauts"]),
        ("run", ["!rnu df -h"]),
        ("continue", ["!contine"]),
        (None, ["!stop", "stpo", "!important: keep it", "!!!", "!= 3", "![chart](a.png)", "wait !stpo", "!"]),
    ],
)
def test_what_a_message_may_have_meant(meant, texts):
    assert {text: command_meant(text) for text in texts} == dict.fromkeys(texts, meant)


@pytest.mark.parametrize("in_thread", [True, False])
async def test_a_mistyped_stop_is_answered_while_the_task_runs(serve, chat, model, fake_sandbox, in_thread):
    await serve()
    model.script(run(sleep := fake_sandbox.sleep()))
    question = await chat.ask("wait")
    await sleep.started()
    typo = await chat.say("!stpo", thread=question if in_thread else None)
    await chat.reply(typo, "Did you mean")
    assert (sleep.count, len(model.requests)) == (1, 1)


async def test_another_bots_commands_in_an_idle_channel_are_left_alone(serve, chat):
    await serve()
    others = [await chat.say("!stats"), await chat.say("!top")]
    await chat.reply(await chat.say("!help"), "I have a Linux computer")
    assert [chat.replies(message) for message in others] == [[], []]


@pytest.mark.parametrize("text", ["!host is down", "!post the results", "!news site gives 502", "!test the build"])
def test_a_sentence_is_no_typo(text):
    assert command_meant(text) is None


async def test_a_lone_word_that_is_no_command_is_answered_without_the_model(serve, chat, model):
    await serve()
    await chat.reply(await chat.ask("!foo"), "I have no command `!foo`")
    assert model.requests == []
