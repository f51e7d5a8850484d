"""The whole bot, with the shapes of message that only Discord has."""

import re

import pytest

from tests.fakes import discord_shapes as shapes
from tests.fakes.model import done

pytestmark = pytest.mark.slow


async def test_the_model_gets_the_message_replied_to_and_where_its_file_is(serve, discord, model):
    await serve()
    model.script(done("ok"))
    report = discord.write("disk full", user="UBOB", files={"df.txt": b"100%"})
    await discord.outcome(await discord.ask("why?", reply_to=report))
    assert "bob, in the message replied to: disk full" in model.requests[0].text
    assert re.search(r"uploads/\S+/df\.txt", model.requests[0].text)


async def test_the_file_that_a_thread_starts_with_is_fetched_once(serve, discord, model):
    await serve()
    model.script(done("one"), done("two"))
    first = discord.write("", user="UBOB", files={"app.log": b"boom"})
    await discord.outcome(await discord.ask("why?", thread=first))
    await discord.outcome(await discord.ask("and this?", thread=first, reply_to=first))
    assert re.search(r"uploads/\S+/app\.log", model.requests[0].text)
    assert sum(call.startswith("GET /attachments/") for call, *_ in discord.calls) == 1


async def test_a_reply_to_a_colleague_waits_as_background_and_a_forward_runs_no_command(serve, discord, model):
    await serve()
    model.script(done("one"), done("two"))
    await discord.outcome(question := await discord.ask("look"))
    await discord.say("here it is", user="UBOB", thread=question, reply_to=question, files={"notes.txt": b"notes"})
    await discord.outcome(await discord.say("", thread=question, **shapes.forward(discord)))
    _, request = model.requests
    assert all(words in request.text for words in ("bob: here it is", "notes.txt", "!run reboot", "graph.png"))


async def test_a_mention_that_is_read_back_gets_its_thread(serve, discord, model):
    bot = await serve()
    model.script(done("one"), done("two"))
    await discord.outcome(await discord.ask("first"))
    await bot.aclose()
    question = discord.write(f"{discord.mention} while you were away")
    await serve()
    await discord.reply(question, "two")
    assert discord.thread_details[question.id]["name"] == "while you were away"
