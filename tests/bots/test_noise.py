"""How much the bot says, what it lets pass, and whom it notifies. Each test runs on both platforms."""

import pytest

from tests.fakes.model import Held, call, done, error, run
from tests.support import until

YES, NO, DELETE = "white_check_mark", "x", "rm -rf ./victim"


def shown(chat, question):
    return [reply.shown for reply in chat.replies(question)]


def notified(chat, question):
    return [set(reply.notified) for reply in chat.replies(question)]


@pytest.fixture(autouse=True)
def quick_edits(tune):
    tune(summary_pause_seconds=0.02)


@pytest.mark.usefixtures("either_database")
async def test_a_summary_is_one_message_that_follows_the_task_through_a_restart(serve, chat, model, fake_sandbox):
    bot = await serve('steps = "summary"')
    sleep = fake_sandbox.sleep()
    model.script(run("echo one"), run(sleep, thought="Waiting for *it*."), run("echo three"), done("All done."))
    question = await chat.ask("go")
    summary = await chat.reply(question, f"Step 2. Waiting for *it*.\n$ {sleep}")
    await bot.aclose()
    await serve('steps = "summary"')
    await sleep.end()
    await chat.outcome(question)
    await until(lambda: "Took" in summary.shown)
    assert shown(chat, question) == ["Took 3 steps. !export shows each one.", "Answer\nAll done."]
    await chat.say("!export", thread=question)
    [(_, page)] = await chat.files(question)
    assert b"echo one" in page


async def test_cards_and_files_stand_alone_and_verbose_ends_the_quiet(serve, chat, model):
    await serve()
    model.script(done("Hello."), run("echo hi > f"), run(DELETE), call("share_file", {"path": "f"}), done("Gone."))
    await chat.outcome(question := await chat.ask("hello"))
    await chat.say("!quiet", thread=question)
    request = await chat.say("tidy up", thread=question)
    await chat.reply(question, "Waiting for approval, after 1 step")
    await chat.react(await chat.card(question), YES)
    await chat.outcome(request)
    await chat.reply(question, "Took 3 steps")
    assert len(shown(chat, question)) == 6  # Two answers, the reply to !quiet, the summary, the card and the file.
    await chat.reply(await chat.say("!run echo mine", thread=question), "$ echo mine\nmine")

    model.script(run("echo loud"), done("Over."))
    await chat.say("!verbose", thread=question)
    await chat.outcome(await chat.say("again", thread=question))
    assert shown(chat, question)[-2] == "$ echo loud\nloud\n✓ exit 0"


@pytest.mark.parametrize("silence", ["", " \n"])
async def test_the_model_may_end_with_no_reply(serve, chat, model, silence):
    await serve()
    model.script(done("It is 42."), done(silence), done("Still 42."))
    await chat.outcome(question := await chat.ask("what is it?"))
    assert await chat.outcome(await chat.say("thanks", thread=question)) == YES
    await chat.outcome(await chat.say("and now?", thread=question))
    assert shown(chat, question) == ["Answer\nIt is 42.", "Answer\nStill 42."]


@pytest.mark.usefixtures("either_database")
async def test_a_muted_thread_makes_no_model_call_until_it_is_mentioned(serve, chat, model):
    bot = await serve()
    model.script(done("one"), done("two"), done("three"))
    await chat.outcome(question := await chat.ask("hello"))
    await chat.reply(await chat.say("!mute", thread=question), "Muted")
    await bot.aclose()
    await serve()
    await chat.say("I think it is the cache", thread=question, user="UBOB")
    await chat.reply(await chat.say("!status", thread=question), "Tasks running: none")
    assert len(model.requests) == 1

    await chat.outcome(await chat.ask("is bob right?", thread=question))
    assert "> bob: I think it is the cache" in model.requests[1].said[-2]
    await chat.reply(await chat.say("!unmute", thread=question), "Unmuted")
    await chat.outcome(await chat.say("go on", thread=question))


async def test_mute_says_where_it_has_no_meaning(serve, chat):
    await serve()
    await chat.reply(await chat.say("!mute"), "Say !mute in the thread")
    await chat.reply(await chat.say("!mute", channel="D1"), "nothing to mute")


@pytest.mark.parametrize("fails", [False, True])
async def test_only_whoever_asked_is_notified_once_when_a_long_task_ends(serve, chat, model, tune, fails):
    tune(long_task_seconds=0)
    await serve()
    model.script(run("echo '<@UCAROL> <@303>'"), error(400, "Broken.") if fails else done("<@303> " + "word " * 900))
    await chat.outcome(question := await chat.ask("go", user="UBOB"))
    first, second, *rest = notified(chat, question)
    assert (first, second, any(rest)) == (set(), {"UBOB"}, False)


async def test_a_short_task_and_a_stopped_one_notify_nobody(serve, chat, model, tune):
    await serve()
    model.script(done("Quick."), held := Held())
    await chat.outcome(question := await chat.ask("go"))
    tune(long_task_seconds=0)
    await chat.say("more", thread=question)
    await held.asked.wait()
    await chat.reply(await chat.say("!stop", thread=question), "Stopped")
    assert notified(chat, question) == [set(), set()]


@pytest.mark.parametrize(("approvers", "called"), [(None, {"UALICE"}), (["UBOB", "UCAROL"], {"UBOB", "UCAROL"})])
async def test_a_card_notifies_its_approvers_or_else_whoever_asked(serve, chat, model, approvers, called):
    await serve(f"approvers = {list(map(chat.id_of, approvers))}" if approvers else "")
    model.script(run(DELETE))
    assert (await chat.card(await chat.ask("go"))).notified == called


async def test_a_card_never_notifies_a_whole_discord_server(serve, discord, model):
    await serve('approvers = ["100", "111"]')
    model.script(run(DELETE, thought="<@&100>"))
    discord_card = await discord.card(await discord.ask("go"))
    assert discord_card.notified == {"111"}


@pytest.mark.parametrize("request_text", ["go", f"!run {DELETE}"])
async def test_without_self_approval_it_takes_someone_else(serve, chat, model, request_text):
    await serve("self_approval = false")
    model.script(run(DELETE), done("Gone."))
    card = await chat.card(question := await chat.ask(request_text))
    assert "Not alice, who asked." in card.shown
    await chat.react(card, YES)
    await chat.reply(await chat.say("!status", thread=question), "waiting for approval")
    await chat.react(card, YES, user="UBOB")
    assert await chat.outcome(question) == YES
    assert card.shown.startswith("✅ Approved by @bob\n")


async def test_without_self_approval_whoever_asked_may_still_deny(serve, chat, model):
    await serve("self_approval = false")
    card = await chat.card(question := await chat.say(f"!run {DELETE}"))
    await chat.react(card, NO)
    assert await chat.outcome(question) == NO
