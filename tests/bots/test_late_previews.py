"""A platform adds a link's preview a moment after the message. It is often what the request is about."""

import asyncio

import pytest

from core.chat.inbound import previews
from tests.fakes.model import done, run
from tests.fakes.slack_shapes import preview
from tests.support import until

LINK = "https://a.io/1"
PREVIEWS = {
    "slack": {"attachments": [preview(LINK, "Outage", "It is DNS.")]},
    "discord": {"embeds": [{"type": "link", "url": LINK, "title": "Outage", "description": "It is DNS."}]},
}


@pytest.fixture
async def held(serve, chat, stack, monkeypatch):
    """Returns a request with a link, which waits for nothing but its preview."""
    monkeypatch.setattr(previews, "_WAIT_SECONDS", 3600)
    await serve()
    question = chat.write(f"{chat.mention} what is {LINK} about?")
    stack.callback(asyncio.create_task(chat.announce(question)).cancel)
    await chat.reply(await chat.say("!status"), "Tasks running")
    return question


async def test_the_preview_comes_with_its_request_and_only_once(held, chat, model):
    model.script(done("first"), done("second"))
    change = chat.edit if chat.platform == "slack" else chat.update
    await change(held, **PREVIEWS[chat.platform])
    await chat.outcome(held)
    await chat.outcome(await chat.say("thanks", thread=held))
    assert [request.text.count("It is DNS.") for request in model.requests] == [1, 1]


async def test_a_stop_sign_on_a_waiting_request_counts(held, chat, model, fake_sandbox):
    model.script(run(fake_sandbox.sleep()))
    await chat.react(held, "octagonal_sign")
    await until(lambda: "black_square_for_stop" in held.emoji)


async def test_a_link_with_no_preview_is_answered(serve, chat, model, monkeypatch):
    monkeypatch.setattr(previews, "_WAIT_SECONDS", 0.01)
    await serve()
    model.script(done("seen"))
    assert await chat.outcome(await chat.ask(f"read {LINK}")) == "white_check_mark"
