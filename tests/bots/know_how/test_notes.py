from tests.bots.standing.test_alerts import table as trigger
from tests.fakes.model import call, done

NOTE = "The staging database is on port 5433"
REMEMBER = call("remember", {"note": NOTE})


async def status(chat):
    return (await chat.reply(await chat.ask("!status"), "Notes")).shown


async def test_a_note_is_shown_kept_and_forgotten(serve, chat, model, either_database):
    await serve('steps = "summary"')
    model.script(REMEMBER, done("Kept."), done("5433."))
    question = await chat.ask("find the port")
    await chat.reply(question, NOTE)
    await chat.reply(question, "Kept.")
    await chat.outcome(await chat.ask("which port?"))
    assert NOTE in model.requests[-1].prompt.partition("Notes that you have kept")[2]
    assert f"{NOTE} (the agent's)" in await status(chat)
    await chat.reply(await chat.ask("!forget staging"), "forgotten")
    assert "Notes: none" in await status(chat)


async def test_a_task_that_no_person_started_needs_approval_for_a_note(serve, slack, model):
    await serve('ask = "never"' + trigger(slack))
    model.script(REMEMBER, done("Not kept."))
    alert = await slack.alert("FIRING disk")
    await slack.react(await slack.card(alert), "x")
    await slack.outcome(alert)
    assert "Notes: none" in await status(slack)


async def test_the_agents_notes_push_out_only_its_own(serve, slack, model):
    await serve()
    slack.burst = 1000
    await slack.reply(await slack.ask("!remember ours"), "I will remember")
    model.script(*[call("remember", {"note": note}) for note in ["ours", *"abcdefghijk"]], done("Kept."))
    await slack.reply(await slack.ask("learn"), "Kept.")
    listed = (await status(slack)).partition("Notes:")[2].strip().splitlines()
    assert (listed[:2], len(listed)) == (["1. ours", "2. b (the agent's)"], 11)
