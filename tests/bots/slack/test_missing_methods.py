"""A gateway in front of Slack may pass on only some methods. What it answers for the others costs nothing else."""

import pytest
from aiohttp import web

from core import desk
from tests.fakes.model import done, run
from tests.fakes.slack import refusal

YES = "white_check_mark"
ANSWERS = {
    "refusal": lambda: refusal("unknown_method"),
    "page": lambda: web.Response(status=404, text="<h1>Not found</h1>", content_type="text/html"),
    "empty": lambda: web.json_response({"ok": True}),
}


@pytest.fixture(params=ANSWERS)
def lack(request, slack):
    def remove(*methods):
        for method in methods:
            slack.faults[method] += [ANSWERS[request.param]() for _ in range(100)]

    return remove


async def test_a_task_goes_on_after_a_restart(serve, slack, model, fake_sandbox, lack, monkeypatch):
    monkeypatch.setattr(desk, "_HEAD_START_SECONDS", 3600)
    lack("users.conversations", "conversations.history")
    bot = await serve()
    model.script(run(sleep := fake_sandbox.sleep()), done("over"))
    question = await slack.ask("wait")
    await sleep.started()
    await bot.aclose()
    await sleep.end()
    await serve()
    assert await slack.outcome(question) == YES


async def test_known_channels_are_read_although_none_are_listed(serve, slack, model, lack):
    lack("users.conversations")
    bot = await serve()
    model.script(done("one"), done("two"))
    await slack.outcome(await slack.ask("first"))
    await bot.aclose()
    missed = slack.write(f"{slack.mention} second")
    await serve()
    assert await slack.outcome(missed) == YES


async def test_a_request_is_answered_without_its_names_and_files(serve, slack, model, lack):
    lack("conversations.info", "usergroups.list", "files.info")
    await serve()
    model.script(done("seen"))
    question = await slack.ask("tell <!subteam^S1> in <#C2>", files=[{"id": "F9", "name": "a.log"}])
    assert await slack.outcome(question) == YES
    assert "'a.log' could not be saved" in model.requests[0].text


async def test_a_mention_is_picked_up_although_its_thread_is_not_found(serve, slack, model):
    bot = await serve()
    model.script(done("one"), done("two"))
    await slack.outcome(await slack.ask("first"))
    await bot.aclose()
    slack.write("reply", thread=slack.write("talk"))
    missed = slack.write(f"{slack.mention} second")
    slack.faults["conversations.replies"] += [refusal("thread_not_found") for _ in range(100)]
    await serve()
    assert await slack.outcome(missed) == YES
