import re

import pytest

from tests.fakes.model import Says, done, run

pytestmark = pytest.mark.usefixtures("fake_sandbox")


@pytest.mark.parametrize(("limit", "steps"), [("max_steps = 3", 3), ("max_tokens = 200", 2), ("max_seconds = 3", 1)])
async def test_at_a_limit_it_sums_up_and_continue_goes_on(converse, model, limit, steps):
    say = await converse(limit)
    await say("!run true")
    assert "nothing to continue" in (await say("!continue")).text
    seconds = 3 if "seconds" in limit else 0
    model.script(*(run(f"sleep {seconds}; echo {n}") for n in range(steps)), Says(text="Half."))
    ending = await say("work")
    assert (ending.type, ending.so_far, ending.spend.steps) == ("failed", "Half.", steps)
    assert (limit.split()[0] in ending.text, "!continue" in ending.text) == (True, True)
    model.script(run("echo more"), done("Whole."))
    assert (await say("!CONTINUE")).text == "Whole."
    assert "!continue" not in model.requests[-1].said[-1].lower()


async def test_the_wait_for_an_approval_is_not_the_tasks_time(serve, slack, model):
    await serve("max_seconds = 3\napproval_timeout = 3.2")
    await slack.outcome(await slack.say("!run true"))
    model.script(run("rm -rf victim"), done("Not allowed."))
    assert await slack.outcome(await slack.ask("clean")) == "white_check_mark"


async def test_the_daily_limit_stops_all_model_calls_in_that_channel_only(serve, slack, model):
    await serve("daily_tokens = 200")
    model.script(run("echo 1"), run("echo 2"), done("elsewhere"))
    for text in ("one", "two"):
        assert "daily_tokens" in (await slack.reply(await slack.ask(text), "daily limit")).shown
    assert len(model.requests) == 2
    await slack.reply(await slack.ask("three", channel="C2"), "elsewhere")


async def test_cost_shows_steps_time_tokens_and_money_where_the_price_is_known(converse, model, variables):
    variables["SHELLHAND_MODEL"] = "gpt-4o"
    say = await converse()
    model.script(run("true"), done("one"), done("two"))
    # 40 new and 60 cached tokens in, and 10 out, at $2.50, $1.25 and $10 a million.
    assert (await say("first")).spend.usage.dollars == pytest.approx(2 * 0.000275)
    await say("second")
    thread, today, _ = (await say("!cost")).text.split("\n")
    assert re.fullmatch(r"This thread: 1 step · \d+ seconds? · 330 tokens · \$0.0008", thread)
    assert today == "This channel today (UTC): 330 tokens · $0.0008. The limit is 20,000,000"


async def test_an_unknown_model_has_no_price(converse, model, variables):
    variables["SHELLHAND_MODEL"] = "our-own"
    say = await converse()
    model.script(done("one"))
    await say("first")
    assert (await say("!cost")).text.endswith("in all: 110 tokens\nNo price is known for our-own.")
