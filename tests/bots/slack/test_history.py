from datetime import UTC, datetime

import pytest

from bots.slack.credentials import identify
from bots.slack.history import SlackHistory
from core.values import Thread
from tests.fakes.model import done
from tests.fakes.slack import BOT, rate_limited
from tests.fakes.slack_shapes import forward


@pytest.fixture
async def history(client, reader):
    return SlackHistory(client, await identify(client), reader, is_connected=None)


async def test_a_mention_in_a_new_thread_is_picked_up_at_the_next_start(serve, slack, model):
    model.script(done("one"), done("two"))
    bot = await serve()
    await slack.outcome(await slack.ask("first"))
    await bot.aclose()
    missed = slack.write(f"<@{BOT}> look", channel="C2", attachments=[forward("db1 is down")])
    await serve()
    await slack.reply(missed, "two")
    assert "db1 is down" in model.requests[-1].text


async def test_a_channel_gives_new_messages_and_new_replies_in_old_threads(slack, history):
    old, quiet = slack.write("old"), slack.write("quiet")
    slack.write("old reply", thread=quiet)
    for _ in range(120):
        slack.write("old chatter")
    since = datetime.now(UTC)
    slack.write("new reply", thread=old)
    new = slack.write("new")
    slack.write("also sent to the channel", thread=new, subtype="thread_broadcast")
    slack.write("the bot's own", thread=new, user=BOT)
    slack.faults["conversations.replies"] = [None, rate_limited(0)]

    messages = await history.of_channel("slack:C1", since)
    assert [message.text for message in messages] == ["new reply", "new", "also sent to the channel"]
    assert [each["ts"] for method, each in slack.calls if method == "conversations.replies"] == [new.ts, old.ts, old.ts]


@pytest.mark.parametrize(
    ("channel", "to", "seen_by"), [("D1", "bot", "its sender"), ("C1", None, "the team"), ("HIDDEN", None, "a few")]
)
async def test_a_message_that_is_read_back_says_who_can_see_it(slack, history, channel, to, seen_by):
    since = datetime.now(UTC)
    slack.write("hello", channel=channel)
    await history.channels()
    [message] = await history.of_channel(f"slack:{channel}", since)
    assert (message.to, message.seen_by) == (to, seen_by)


async def test_only_what_the_scopes_allow_is_listed(slack, client, reader):
    slack.write("hello", channel="D1")
    slack.scopes.remove("im:read")
    history = SlackHistory(client, await identify(client), reader, is_connected=None)
    assert await history.channels() == ["slack:C1"]


async def test_stop_signs_are_found_on_any_message_of_a_thread(slack, history):
    root = slack.write("go")
    reply = slack.write("on", thread=root)
    root.reactions["+1"].append("UBOB")
    reply.reactions["octagonal_sign"].append("UBOB")
    [stop] = await history.stops_in(Thread("1", "slack:C1", root.ts))
    assert (stop.message, stop.emoji.user) == (reply.ts, "UBOB")
