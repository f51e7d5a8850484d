"""What the adapter finds on Discord after an outage, and how few requests that takes."""

from datetime import UTC, datetime, timedelta

import pytest

from core.errors import ChatUnavailableError
from core.values import Thread
from tests.fakes.chat import BOT
from tests.fakes.discord_server import CHANNELS, GUILD, IDS

C1, FORUM = (f"discord:{CHANNELS[name]}" for name in ("C1", "FORUM"))


def ago(**time):
    return datetime.now(UTC) - timedelta(**time)


async def test_it_finds_mentions_in_channels_threads_and_posts_archived_or_not(connect, discord):
    old = discord.write(f"{discord.mention} long ago", at=ago(days=2))
    closed = discord.write("closed", at=ago(days=1))
    in_closed = discord.write(f"{discord.mention} one", thread=closed, at=ago(hours=2))
    discord.archived.add(closed.id)
    mention = discord.write(f"{discord.mention} two")
    for _ in range(150):
        discord.write("chatter")
    in_open = discord.write("three", thread=old, user="UOTHERBOT")
    discord.write("a step", thread=old, user=BOT)
    post = discord.write(f"{discord.mention} four", channel="FORUM")
    history = (await connect()).history

    assert [(each.thread, each.ref, each.to) for each in await history.of_channel(C1, ago(hours=3))] == [
        (closed.id, in_closed.id, "bot"),
        (mention.id, mention.id, "bot"),
        (old.id, in_open.id, "someone else"),
    ]
    assert [(each.thread, each.text) for each in await history.of_channel(FORUM, ago(hours=3))] == [(post.id, "four")]
    assert set(await history.channels()) == {
        f"discord:{CHANNELS[name]}" for name in ("C1", "C2", "FORUM", "HIDDEN", "VOICE")
    }


async def test_a_quiet_channel_costs_no_request(connect, discord):
    discord.write("old", thread=discord.write("older", at=ago(days=2)), at=ago(days=1))
    history = (await connect()).history
    discord.calls.clear()
    assert (await history.of_channel(C1, ago(minutes=10)), discord.calls) == ([], [])


async def test_a_server_that_is_down_or_not_served_is_not_read_as_a_direct_message(connect, discord):
    discord.write("chatter")
    discord.write(f"{discord.mention} hi", channel="ELSEWHERE")
    discord.available_guilds.remove(GUILD)
    history = (await connect()).history
    assert await history.of_channel(f"discord:{CHANNELS['ELSEWHERE']}", ago(minutes=10)) == []
    with pytest.raises(ChatUnavailableError):
        await history.of_channel(C1, ago(minutes=10))


async def test_it_finds_stops_on_the_question_and_in_its_thread(connect, discord):
    question = discord.write(f"{discord.mention} work")
    question.reactions["octagonal_sign"].append("UALICE")
    history, thread = (await connect()).history, Thread("t", C1, question.id)

    async def stops():
        return {(stop.message, stop.emoji.user) for stop in await history.stops_in(thread)}

    assert await stops() == {(question.id, IDS["UALICE"])}
    step = discord.write("a step", thread=question, user=BOT)
    step.reactions["octagonal_sign"].append("UBOB")
    step.reactions["x"].append("UCAROL")
    assert await stops() == {(question.id, IDS["UALICE"]), (step.id, IDS["UBOB"])}
