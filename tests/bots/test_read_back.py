"""What people send while the bot is down is picked up at its next start, and only once."""

import pytest

from tests.fakes.model import done, run
from tests.support import until

YES, STOPPED, STOP_SIGN = "white_check_mark", "black_square_for_stop", "octagonal_sign"


async def settle(chat):
    """Waits until a mention that was written just now, with no event, has been read back too."""
    marker = chat.write(f"{chat.mention} !status", channel="C1")
    await chat.drop_sockets()
    await chat.reply(marker, "Tasks running")


@pytest.mark.usefixtures("either_database")
async def test_mentions_in_new_threads_are_answered_once(serve, chat, model):
    bot = await serve()
    model.script(*[done("hello")] * 4)
    await chat.outcome(await chat.ask("before"))
    await bot.aclose()

    talk = chat.write("the build is red", user="UBOB")
    missed = [chat.write(f"{chat.mention} at the top"), chat.write(f"{chat.mention} why?", thread=talk)]
    missed.append(chat.write(f"{chat.mention} elsewhere", channel="C2"))
    for _ in range(2):
        bot = await serve()
        assert [await chat.outcome(message) for message in missed] == [YES] * 3
        await chat.reply(await chat.say("!status"), "Tasks running: none")
        await bot.aclose()
    assert len(model.requests) == 4
    assert any("> bob: the build is red" in request.text for request in model.requests)


async def test_what_was_sent_before_the_first_start_is_left(serve, slack, model):
    old = slack.write(f"{slack.mention} drop the tables")
    for _ in range(2):
        bot = await serve()
        await slack.reply(await slack.say("!status"), "Tasks running")
        await settle(slack)
        await bot.aclose()
    assert (old.emoji, model.requests) == (set(), [])


@pytest.mark.parametrize("how", ["emoji", "in the channel"])
async def test_a_stop_comes_before_the_next_step(serve, chat, model, fake_sandbox, how):
    bot = await serve()
    model.script(run(sleep := fake_sandbox.sleep()), run("touch unwanted"))
    question = await chat.ask("wait")
    await sleep.started()
    await bot.aclose()
    if how == "emoji":
        question.reactions[STOP_SIGN].append("UALICE")
    else:
        chat.write("!stop")
    await sleep.end()
    await serve()
    await until(lambda: STOPPED in question.emoji)
    assert len(model.requests) == 1


async def test_a_mention_that_was_stopped_meanwhile_runs_nothing(serve, chat, model, fake_sandbox):
    bot = await serve()
    model.script(done("hello"), run(sleep := fake_sandbox.sleep()))
    await chat.outcome(await chat.ask("before"))
    await bot.aclose()
    question = chat.write(f"{chat.mention} wait")
    question.reactions[STOP_SIGN].append("UALICE")
    await serve()
    await until(lambda: STOPPED in question.emoji)
    assert sleep.count == 0


async def test_the_emoji_that_stopped_one_task_does_not_stop_the_next(serve, chat, model, fake_sandbox):
    bot = await serve()
    model.script(run(first := fake_sandbox.sleep()), run(second := fake_sandbox.sleep()), done("over"))
    question = await chat.ask("wait")
    await first.started()
    await chat.react(question, STOP_SIGN)
    await chat.reply(question, "Stopped")
    again = await chat.say("again", thread=question)
    await second.started()
    await bot.aclose()
    await serve()
    await second.end()
    assert await chat.outcome(again) == YES


async def test_a_follow_up_that_was_stopped_meanwhile_is_stopped(serve, chat, model, fake_sandbox):
    bot = await serve()
    model.script(done("hello"), run(fake_sandbox.sleep()))
    await chat.outcome(question := await chat.ask("before"))
    await bot.aclose()
    follow_up = chat.write("now wait", thread=question)
    follow_up.reactions[STOP_SIGN].append("UALICE")
    await serve()
    await until(lambda: STOPPED in follow_up.emoji)


async def test_a_channels_stop_is_taken_before_the_mentions_that_it_ends(serve, slack, model):
    bot = await serve()
    model.script(*[done("hello")] * 3)
    await slack.outcome(await slack.ask("before"))
    await bot.aclose()
    missed = [slack.write(f"{slack.mention} deploy"), slack.write(f"{slack.mention} migrate")]
    slack.write("!stop")
    slack.delays["conversations.replies"] = 0.3
    await serve()
    assert [await slack.outcome(message) for message in missed] == [STOPPED] * 2


async def test_a_mention_that_was_dropped_as_a_flood_stays_dropped(serve, slack, model):
    bot = await serve("messages_per_minute = 1")
    model.script(*[done("hello")] * 2)
    await slack.outcome(await slack.ask("one"))
    await slack.reply(await slack.ask("two"), "I am dropping this one")
    dropped = await slack.ask("three")
    await bot.aclose()
    await serve()
    await settle(slack)
    await settle(slack)
    assert (dropped.emoji, len(model.requests)) == (set(), 1)
