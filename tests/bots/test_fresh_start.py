"""A conversation with no threads, such as a direct message on Discord, does not go on for ever."""

from datetime import timedelta

import pytest

from core.chat.inbound import fresh_start
from tests.fakes.model import done, run

YES = "white_check_mark"


@pytest.mark.usefixtures("either_database")
async def test_new_starts_afresh_and_that_outlasts_a_restart(serve, discord, model):
    bot = await serve()
    model.script(done("noted"), done("hello"), done("still here"))
    await discord.outcome(await discord.say("remember pelican", channel="D1"))
    command = await discord.say("!new", channel="D1")
    await discord.reply(command, "This is a fresh conversation")
    await discord.outcome(await discord.say("hi", channel="D1"))
    await discord.announce(command)  # A second delivery must not end the fresh conversation.
    await discord.reply(await discord.say("!status", channel="D1"), "Tasks running: none")
    await bot.aclose()

    await serve()
    assert await discord.outcome(await discord.say("and now?", channel="D1")) == YES
    assert model.requests[-1].said == ["alice: hi", "alice: and now?"]
    assert "pelican" not in str(model.requests[-1].body)


async def test_new_leaves_a_running_task_where_a_stop_finds_it(serve, discord, model, fake_sandbox):
    await serve()
    model.script(run(sleep := fake_sandbox.sleep()))
    question = await discord.say("wait", channel="D1")
    await sleep.started()
    await discord.reply(await discord.say("!new", channel="D1"), "A task is still running")
    await discord.say("!stop", channel="D1")
    assert (await discord.outcome(question), sleep.count) == ("black_square_for_stop", 0)


async def test_a_long_silence_starts_afresh_only_where_there_are_no_threads(serve, discord, model, monkeypatch):
    await serve()
    model.script(*[done("hello")] * 4)
    await discord.outcome(await discord.say("one", channel="D1"))
    await discord.outcome(in_thread := await discord.ask("one"))
    await discord.reply(await discord.say("!status", channel="D1"), "Tasks running: none")
    monkeypatch.setattr(fresh_start, "_LONG_SILENCE", timedelta(0))

    await discord.outcome(later := await discord.say("two", channel="D1"))
    await discord.reply(later, "It has been a while")
    await discord.outcome(await discord.say("two", thread=in_thread))
    assert [request.said for request in model.requests[2:]] == [["alice: two"], ["alice: one", "alice: two"]]


async def test_where_there_are_threads_new_says_how(serve, chat):
    await serve()
    await chat.reply(await chat.say("!new"), "each thread is a conversation of its own")
