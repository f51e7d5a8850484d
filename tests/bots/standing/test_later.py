"""A later run in the same thread, as for "check again in ten minutes"."""

from tests.fakes.model import call, done
from tests.support import until


def later(seconds):
    return call("schedule", {"task": "See whether the deploy is done.", "in_seconds": seconds, "cron": ""})


async def test_it_goes_on_in_the_thread_also_after_a_restart(serve, chat, model, either_database):
    bot = await serve('ask = "write"\nmax_tasks = 1')
    model.script(later(1.5), done("I will look again."), done("Hello."), done("It is done."))
    await chat.reply(question := await chat.ask("watch the deploy"), "I will look again.")
    await chat.reply(await chat.ask("hello"), "Hello.")
    await bot.aclose()
    await serve()
    answer = await chat.reply(question, "It is done.")
    assert "See whether the deploy is done." in model.requests[-1].said[-1]
    assert (chat.cards(question), answer.shown.startswith("@alice")) == ([], True)


async def test_it_cannot_keep_itself_alive(serve, slack, model):
    await serve()
    model.script(*[later(0.01), done("")] * 10, later(0.01), done("Never done."))
    await slack.reply(await slack.ask("watch the deploy"), "Never done.")
    assert "the 10th later run in a row, and the last" in model.requests[-1].results[-1]


async def test_its_runs_share_one_tasks_limits(serve, slack, model):
    await serve("max_steps = 3")
    model.script(*[later(0.01), done("")] * 5)
    await slack.reply(await slack.ask("watch the deploy"), "I reached the limit of 3 steps")


async def test_a_stop_cancels_it(serve, slack, model):
    await serve()
    model.script(later(3600), done("Later."), later(3600), done("Later."))
    await slack.outcome(first := await slack.ask("watch the deploy"))
    await slack.outcome(second := await slack.ask("watch the other"))
    await slack.say("!stop", thread=first)
    await slack.reply(first, "Stopped. The later run is cancelled.")
    await slack.reply(await slack.say("!stop"), "Stopped 1 task.")
    await slack.reply(second, "The later run is cancelled.")
    again = await slack.say("!stop")
    await until(lambda: [reply.shown for reply in slack.replies(again)] == ["🛑 Stopped. No task was running."])
