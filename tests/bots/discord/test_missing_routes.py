"""A gateway in front of Discord may pass on only some routes. Its own 404 for the others costs nothing else."""

import pytest
from aiohttp import web

from core import desk
from tests.fakes.model import done, run

YES = "white_check_mark"


def lack(discord, route):
    page = {"status": 404, "text": "<h1>Not found</h1>", "content_type": "text/html"}
    discord.faults[route] += [web.Response(**page) for _ in range(100)]


@pytest.mark.parametrize("route", ["history", "message"])
async def test_a_task_goes_on_after_a_restart(serve, discord, model, fake_sandbox, monkeypatch, route):
    monkeypatch.setattr(desk, "_HEAD_START_SECONDS", 3600)
    bot = await serve()
    model.script(run(sleep := fake_sandbox.sleep()), done("over"))
    question = await discord.ask("wait")
    await sleep.started()
    await bot.aclose()
    await sleep.end()
    lack(discord, route)
    await serve()
    assert await discord.outcome(question) == YES


@pytest.mark.parametrize("route", ["history", "message"])
async def test_a_request_is_answered_without_what_came_before(serve, discord, model, route):
    lack(discord, route)
    discord.resolves_replies = False
    await serve()
    model.script(done("seen"))
    talk = discord.write("more", thread=discord.write("talk"))
    assert await discord.outcome(await discord.ask("why?", thread=talk, reply_to=talk)) == YES
    assert "could not be read" in model.requests[0].text
