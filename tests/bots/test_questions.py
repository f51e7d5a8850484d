"""The agent asks people, and people ask about its cards. Each test runs on both platforms."""

from datetime import timedelta

import pytest

from tests.fakes.chat import BOT
from tests.fakes.model import Held, call, done, run
from tests.support import until

YES, NO = "white_check_mark", "x"
REGION = call("ask", {"question": "Which *region*?", "options": ["eu-west", "us-east"]})


async def asked(chat, question):
    message = await chat.reply(question, "Which *region*?")
    await until(lambda: BOT in message.reactions["two"])
    return message


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        ("2", "bob picked: us-east"),
        ("neither, use ap-south", "bob replied: neither, use ap-south"),
        ("3", "bob replied: 3"),
    ],
)
async def test_the_next_reply_is_the_answer(serve, chat, model, reply, result):
    await serve()
    model.script(REGION, done("Fine."))
    message = await asked(chat, question := await chat.ask("restart it"))
    assert message.shown == "@alice\n❓ Which *region*?\n1. eu-west\n2. us-east\nReply here, or pick a number."
    assert (message.notified, message.emoji) == ({"UALICE"}, {"one", "two"})
    await chat.say(reply, thread=question, user="UBOB")
    assert await chat.outcome(question) == YES
    assert model.requests[-1].results == [result]
    assert message.shown.splitlines()[-1].startswith("bob ")


async def test_only_a_members_pick_of_a_real_option_counts(serve, chat, model):
    await serve()
    model.script(REGION + run("touch unwanted"), done("Fine."))
    message = await asked(chat, question := await chat.ask("restart it"))
    await chat.react(message, "one", user="UGUEST")
    await chat.react(message, "three")
    await chat.react(message, "two")
    assert await chat.outcome(question) == YES
    answer, guess = model.requests[-1].results
    assert (answer, guess[:7]) == ("alice picked: us-east", "Not run")


@pytest.mark.usefixtures("either_database")
async def test_a_question_holds_no_slot_and_a_pick_during_a_restart_counts(serve, chat, model):
    bot = await serve("max_tasks = 1")
    model.script(REGION, done("Fine."), about="restart it")
    model.script(done("Meanwhile."), about="something else")
    message = await asked(chat, question := await chat.ask("restart it"))
    assert await chat.outcome(await chat.ask("something else")) == YES
    await bot.aclose()
    message.reactions["one"].append("UBOB")
    await serve("max_tasks = 1")
    assert await chat.outcome(question) == YES
    assert model.requests[-1].results == ["bob picked: eu-west"]


async def test_a_stop_withdraws_the_question(serve, chat, model):
    await serve()
    model.script(REGION, done("Next."))
    message = await asked(chat, question := await chat.ask("restart it"))
    await chat.reply(await chat.say("!status", thread=question), "waiting for an answer")
    await chat.reply(await chat.say("!stop", thread=question), "Stopped")
    assert message.shown.endswith("Withdrawn.")
    await chat.react(message, "one")
    assert await chat.outcome(await chat.say("something else", thread=question)) == YES
    assert model.requests[-1].results == ["Not answered: the task ended first."]


async def test_a_question_that_nobody_answers_expires(serve, slack, model, tune):
    tune(question_patience=timedelta(seconds=0.2))
    await serve()
    model.script(REGION, done("I need the region."))
    await slack.outcome(await slack.ask("restart it"))
    assert "Nobody answered" in model.requests[-1].results[0]


@pytest.mark.real_sandbox
@pytest.mark.usefixtures("either_database")
async def test_a_card_can_be_questioned_with_steps_that_only_read(serve, chat, model):
    await serve()
    model.script(run("mkdir victim; touch victim/a"), run("rm -rf victim"))
    card = await chat.card(question := await chat.ask("tidy up"))
    model.script(run("cd victim && ls"), run("rm -rf victim"), run("touch b"), done("Only a."))
    remark = await chat.say("which files would that delete?", thread=question, user="UBOB")
    assert await chat.outcome(remark) == YES
    aside = model.requests[-1]
    assert [tool["name"] for tool in aside.body["tools"]] == ["run", "done"]
    assert "> alice: tidy up" in aside.text
    assert "> rm -rf victim" in aside.text
    assert [result.split(" (")[0] for result in aside.results] == [
        "a\n[exit 0]",
        *["Not run: while the card is open, you may only read"] * 2,
    ]
    assert chat.replies(question)[-1].shown == "About the card\nOnly a."
    assert "Who may approve" in card.shown

    model.script(done("Gone."))
    await chat.react(card, YES)
    assert await chat.outcome(question) == YES
    assert model.requests[-1].results[-1] == "(no output)\n[exit 0]"
    assert "you answered that already: Only a." in model.requests[-1].said[-1]
    await chat.say("!export", thread=question)
    [(_, page)] = await chat.files(question)
    assert (page.count(b"which files would that delete?"), b"Only a." in page) == (1, True)


async def test_a_remark_with_no_question_mark_is_answered_unless_a_vote_follows(serve, chat, model, tune):
    tune(reason_seconds=0.1)
    await serve()
    model.script(run("rm -rf victim"), done("Two files."), done("Left alone."))
    card = await chat.card(question := await chat.ask("tidy up"))
    await chat.outcome(await chat.say("show me what is in there", thread=question))
    tune(reason_seconds=600)
    await chat.say("we still need those", thread=question)
    await chat.reply(await chat.say("!status", thread=question), "waiting for approval")
    await chat.react(card, NO)
    await chat.outcome(question)
    assert len(model.requests) == 3
    assert "we still need those" in model.requests[-1].results[0]


@pytest.mark.parametrize("in_thread", [True, False])
async def test_a_stop_ends_the_answer_about_a_card_too(serve, chat, model, in_thread):
    await serve()
    model.script(run("rm -rf victim"), held := Held())
    await chat.card(question := await chat.ask("tidy up"))
    remark = await chat.say("why?", thread=question)
    await held.asked.wait()
    await chat.say("!stop", thread=question if in_thread else None)
    assert {await chat.outcome(question), await chat.outcome(remark)} == {"black_square_for_stop"}
