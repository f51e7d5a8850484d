import pytest

from tests.fakes.model import Held, done, run

YES, STOPPED = "white_check_mark", "black_square_for_stop"
pytestmark = pytest.mark.usefixtures("either_database")


async def test_past_a_limit_a_task_waits_says_so_and_can_be_stopped(serve, slack, model, variables):
    variables["SHELLHAND_MAX_TASKS"] = "2"
    await serve("max_tasks = 1")
    held, asked = {}, {}
    for name, channel, limit in [
        ("apple", "C1", None),
        ("birch", "C1", "1 task (max_tasks)"),
        ("cedar", "C1", "1 task (max_tasks)"),
        ("daisy", "C2", None),
        ("elder", "C3", "2 tasks (SHELLHAND_MAX_TASKS)"),
    ]:
        model.script(held.setdefault(name, Held(done("over"))), about=name)
        asked[name] = await slack.ask(name, channel=channel)
        await (slack.reply(asked[name], limit) if limit else held[name].asked.wait())
    await slack.say("!stop", thread=asked["birch"])
    assert await slack.outcome(asked["birch"]) == STOPPED
    assert await slack.outcome(await slack.say("!run true")) == YES
    for ending, starting, requests in (("apple", "cedar", 2), ("daisy", "elder", 3)):
        assert len(model.requests) == requests
        held[ending].release.set()
        await held[starting].asked.wait()
    assert len(slack.replies(asked["cedar"])) == 1


async def test_a_flood_gets_one_refusal_and_stop_and_approvals_get_through(serve, slack, model, fake_sandbox):
    bot = await serve("messages_per_minute = 2")
    model.script(run("rm -rf old"), run(sleep := fake_sandbox.sleep()))
    card = await slack.card(question := await slack.ask("go"))
    await slack.reply(await slack.say("!help"), "Linux computer")
    await slack.reply(await slack.say("!help", thread=question), "more than 2 messages")
    await slack.say("!help", thread=question)
    await slack.reply(await slack.say("!help", user="UBOB"), "Linux computer")
    await slack.react(card, YES)
    await sleep.started()
    await slack.say("!stop", thread=question)
    assert await slack.outcome(question) == STOPPED
    await bot.aclose()
    slack.write("!cost", thread=question)
    await serve()
    await slack.reply(question, "in all")
    shown = "\n".join(reply.shown for reply in slack.replies(question))
    assert (shown.count("more than 2 messages"), shown.count("Linux computer")) == (1, 0)
