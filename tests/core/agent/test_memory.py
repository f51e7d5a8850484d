from pathlib import Path

import pytest

from core.errors import SettingsError
from tests.fakes.model import Held, done, error

pytestmark = pytest.mark.usefixtures("fake_sandbox")


async def answered(slack, model, text, **options):
    """Returns the system prompt."""
    model.script(done(f"answer to {text}"))
    await slack.outcome(await slack.ask(text, **options))
    return model.requests[-1].body["instructions"]


async def test_notes_and_recent_tasks_reach_later_tasks_in_that_channel_only(serve, slack, model):
    bot = await serve()
    await answered(slack, model, "first")
    for note in ("Logs are in /srv/logs", "Deploys are on Fridays", "Logs are in /srv/logs"):
        await slack.reply(await slack.say(f"!remember {note}"), f"I will remember: {note}")
    await bot.aclose()
    await serve()
    await slack.reply(await slack.say("!status"), "Notes:\n1. Deploys are on Fridays\n2. Logs are in /srv/logs")
    prompt = await answered(slack, model, "second")
    assert "- Deploys are on Fridays\n- Logs are in /srv/logs" in prompt
    assert 'alice asked "first". Outcome, answered: "answer to first"' in prompt
    elsewhere = await answered(slack, model, "third", channel="C2")
    assert ("Fridays" in elsewhere, "answer to" in elsewhere) == (False, False)


async def test_a_continued_task_is_known_by_its_first_question(serve, slack, model):
    await serve()
    model.script(error(400, "No."), error(400, "Still no."), held := Held(done("seven")))
    await slack.outcome(question := await slack.ask("count the logs"))
    await slack.outcome(await slack.say("!continue", thread=question))
    last = await slack.say("!continue", thread=question)
    await held.asked.wait()
    await slack.reply(await slack.say("!status"), "alice: count the logs (0 steps so far)")
    held.release.set()
    await slack.outcome(last)
    assert 'alice asked "count the logs". Outcome, answered: "seven"' in await answered(slack, model, "next")


async def test_a_forgotten_note_is_gone_from_the_same_thread_too(converse, model):
    say = await converse()
    model.script(done("one"), done("two"))
    for note in ("use port 80", "use port 8080", "be brief"):
        await say(f"!remember {note}")
    await say("first")
    assert "Several notes match" in (await say("!forget PORT")).text
    for text in ("nothing", "80"):
        assert "No note matches" in (await say(f"!forget {text}")).text
    assert [(await say(f"!forget {text}")).note for text in ("use port 80", "2")] == ["use port 80", "be brief"]
    await say("second")
    assert model.requests[-1].body["instructions"].endswith("keep\n\n- use port 8080")


async def test_notes_are_limited(converse):
    say = await converse()
    assert "at most 500" in (await say("!remember " + "x" * 501)).text
    for number in range(30):
        await say(f"!remember {number} " + "x" * 490)
    assert "30 notes already" in (await say("!remember more")).text
    assert len((await say("!status")).text) < 1800


async def test_a_team_can_extend_or_replace_the_prompt_and_edit_it_live(converse, model):
    Path("extra.md").write_text("\ufeffAnswer in {French}.\r\n")
    Path("own.md").write_text("You are a pirate.")
    model.script(done("un"), done("deux"), done("trois"))
    await (await converse('extra_prompt = "extra.md"'))("one")
    say = await converse('prompt = "own.md"\nextra_prompt = "extra.md"')
    await say("two")
    Path("own.md").write_text("You are a poet.")
    await say("three")
    extended, replaced, edited = (request.body["instructions"] for request in model.requests)
    assert (extended.startswith("You are shellhand"), extended.endswith("\n\nAnswer in {French}.")) == (True, True)
    assert (replaced.startswith("You are a pirate.\n\nAnswer in"), edited.startswith("You are a poet.")) == (True, True)
    with pytest.raises(SettingsError, match=r"prompt should name a text file.*gone\.md"):
        await converse('prompt = "gone.md"')
