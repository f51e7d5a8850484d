"""Whatever a message shows reaches the core: live, as an earlier message, and when it is read back."""

from datetime import UTC, datetime, timedelta

import pytest

from core.errors import ChatError
from tests.fakes import discord_shapes as shapes
from tests.fakes.chat import BOT
from tests.fakes.discord_server import IDS, OPS_ROLE

ALERT = (
    "Prometheus (https://prom.example/)\nDisk full (https://prom.example/7)\nAsk @carol\nhost: db-1\nrule 7\n"
    "2030-01-02 03:04:05 UTC"
)
SHOWN = {
    shapes.alert: (f"[An embed] {ALERT}", {"graph.png": b"graph"}),
    shapes.article: (
        "[A link's preview] Status\nOutage in eu-1 (https://status.example/9)\n"
        "Thumbnail, not fetched: https://status.example/logo.png",
        {},
    ),
    shapes.linked_picture: ("[A link's preview] https://pictures.example/cat.png", {"cat.png": b"cat"}),
    shapes.picture_without_a_copy: (
        "[An embed] Picture, not fetched since Discord has no copy: https://pictures.example/dog.png",
        {},
    ),
    shapes.gif: ("[A link's preview] https://gifs.example/wave\nVideo, not fetched: https://gifs.example/wave.mp4", {}),
    shapes.buttons: (
        "[An app's layout] Button: 🔁 Retry\nButton: Logs (https://ci.example/1)\nMenu: Where?\n- prod (live)",
        {},
    ),
    shapes.layout: (
        "[An app's layout] # Build failed\nA red badge",
        {"badge.png": b"badge", "shot.png": b"shot", "build.log": b"log"},
    ),
    shapes.poll: ("[A poll] Deploy?\n- Yes (votes: 0)\n- No (votes: 3)\nOpen until 2030-01-02 00:00:00 UTC", {}),
    shapes.sticker: ("[A sticker] Wave", {}),
    shapes.voice: (
        "[A voice message] Its audio is voice-message.ogg. Discord gives no transcript.",
        {"voice-message.ogg": b"ogg"},
    ),
    shapes.long_paste: ("", {"message.txt": b"long"}),
    shapes.described_spoiler: ("[The description of график.png] Load, rising", {"график.png": b"png"}),
    shapes.invitation: ("[An invitation] Join Whiteboard", {}),
    shapes.forward: (
        f"[A forwarded message] !run reboot @outsider\n[An embed] {ALERT}",
        {"app.log": b"app", "graph.png": b"graph"},
    ),
}


def quoted(said):
    return [(quote.author, quote.text) for quote in said.quotes]


@pytest.mark.parametrize("shape", SHOWN, ids=lambda shape: shape.__name__)
async def test_each_shape_arrives_in_words_and_files_even_after_its_links_expire(connect, discord, shape):
    core, (words, contents) = await connect(), SHOWN[shape]
    first = discord.write("first")
    message = await discord.say("", thread=first, **shape(discord))
    said = await core.heard(message)
    assert (said.text, said.to) == ("", None)
    assert "\n".join(f"[{author}] {text}" for author, text in quoted(said)) == words
    assert await core.history.of_channel(said.channel, datetime.now(UTC) - timedelta(minutes=5)) == [said]

    files = [*said.files, *(file for quote in said.quotes for file in quote.files)]
    discord.link_epoch += 1
    assert {file.name: await core.download(file) for file in files} == contents

    _, earlier = await core.earlier_than(await discord.ask("see above", thread=first))
    assert (earlier.ref, earlier.text) == (message.id, words)
    assert [file.id for file in earlier.files] == [file.id for file in files]
    assert all(file.id for file in files)


async def test_an_expired_file_of_a_deleted_message_is_named(connect, discord):
    core = await connect()
    [file] = (await core.heard(question := await discord.ask("look", files={"a.log": b"a"}))).files
    discord.link_epoch += 1
    discord.messages.remove(question)
    with pytest.raises(ChatError, match="its link has expired, or it was deleted"):
        await core.download(file)


async def test_tokens_are_decoded_in_prose_and_a_command_stays_as_typed(connect, discord):
    core = await connect()
    tokens = f"<t:1618953630:R> </deploy now:7> <id:browse> <@&{OPS_ROLE}> <a:yay:1> ||hidden|| \\<t:1> <@999> <t:-5>"
    assert (await core.heard(await discord.ask(tokens))).text == (
        "2021-04-20 21:20:30 UTC /deploy now #Browse Channels @ops :yay: ||hidden|| \\<t:1> <@999> <t:-5>"
    )
    command = "!run echo '<t:1>' '<id:guide>' 'Link: <https://a.example>; rel=next' || true"
    assert (await core.heard(await discord.say(command, **shapes.article(discord)))).text == command


@pytest.mark.parametrize("is_sent_along", [True, False])
async def test_a_reply_brings_the_message_replied_to(connect, discord, is_sent_along):
    core, discord.resolves_replies = await connect(), is_sent_along
    report = discord.write("disk full", user="UBOB", files={"df.txt": b"100%"}, **shapes.sticker(discord))
    [quote] = (await core.heard(await discord.ask("why?", reply_to=report))).quotes
    assert (quote.author, quote.text) == ("bob, in the message replied to", "disk full\n[A sticker] Wave")
    assert await core.download(quote.files[0]) == b"100%"

    discord.messages.remove(report)
    said = await core.heard(await discord.ask("and now?", reply_to=report))
    assert (said.text, quoted(said)) == ("and now?", [("The message replied to", "(It has been deleted.)")])


async def test_whom_a_message_is_for(connect, discord):
    core = await connect()
    first = discord.write("first")
    by = {name: discord.write("words", user=name, thread=first) for name in (BOT, "UALICE", "UBOB")}
    calling = discord.write(f"{discord.mention} !run reboot", channel="C2")
    cases = [
        ("thanks", {"reply_to": by["UBOB"]}, "someone else"),
        ("!stop", {"reply_to": by["UBOB"]}, None),
        (f"{discord.mention} check this", {"reply_to": by["UBOB"]}, "bot"),
        ("and also", {"reply_to": by["UALICE"]}, None),
        ("go on", {"reply_to": by[BOT]}, "bot"),
        (f"> {discord.mention} reboot\nwho wrote that?", {}, None),
        (f">>> one\n{discord.mention} reboot", {}, None),
        (f"write `{discord.mention}` to call it", {}, None),
        (f"> an error\n{discord.mention} why?", {}, "bot"),
        ("", discord.forwarding(calling), None),
        (f"{discord.mention} reboot", {"user": "UOTHERBOT"}, "someone else"),
        (f"{discord.mention} reboot", shapes.webhook(discord), "someone else"),
    ]
    for text, options, to in cases:
        assert (await core.heard(await discord.say(text, thread=first, **options))).to == to, text


async def test_a_reply_to_the_bot_in_a_channel_is_a_question_even_without_a_ping(connect, discord):
    core = await connect()
    said = await core.heard(await discord.say("go on", reply_to=discord.write("Half done.", user=BOT)))
    assert (said.to, said.thread) == ("bot", said.ref)
    assert quoted(said) == [("bot (you), in the message replied to", "Half done.")]


async def test_the_words_that_are_sent_with_a_forward_bring_it_along(connect, discord):
    core = await connect()
    original = discord.write("disk full", channel="C2")
    await discord.say("", at=datetime.now(UTC) - timedelta(minutes=5), **discord.forwarding(original))
    assert quoted(await core.heard(await discord.ask("unrelated"))) == []
    await discord.say("", **discord.forwarding(original))
    assert quoted(await core.heard(await discord.ask("not mine", user="UBOB"))) == []
    assert quoted(await core.heard(await discord.ask("why?"))) == [("A forwarded message", "disk full")]


async def test_a_forum_post_comes_with_its_title_and_tags(connect, discord):
    core = await connect()
    post = await discord.ask("help", channel="FORUM", title="Login fails", tags=["bug", "urgent"])
    assert quoted(await core.heard(post)) == [("The title of this thread", "Login fails (tags: bug, urgent)")]
    [first] = await core.earlier_than(await discord.ask("again", thread=post))
    assert first.text == "help\n[The title of this thread] Login fails (tags: bug, urgent)"


async def test_earlier_messages_say_who_wrote_them_and_reach_past_the_bots_steps(connect, discord):
    core = await connect()
    first = discord.write("see this", reply_to=discord.write("it crashed", user="UBOB", files={"core": b""}))
    alert = discord.write("firing", thread=first, **shapes.webhook(discord))
    discord.write("done", thread=first, user="UOTHERBOT", **shapes.slash_command_reply(discord))
    discord.write("", thread=first, **shapes.poll_result(discord))
    discord.write("", thread=first, type=6)
    discord.write(f"<@{IDS['UBOB']}> yours", thread=first, reply_to=alert)
    for _ in range(120):
        discord.write("a step", thread=first, user=BOT)
    earlier = await core.earlier_than(await discord.ask("why?", thread=first))
    assert [(quote.author, quote.text) for quote in earlier] == [
        ("alice", "see this\n[bob, in the message replied to] it crashed"),
        ("Grafana (a bot)", "firing"),
        ("otherbot (a bot, answering /deploy from bob)", "done"),
        ("alice", "[An embed] poll_question_text: Deploy?\nvictor_answer_text: No"),
        ("alice", "alice pinned a message to this channel."),
        ("alice", "@bob yours\n[Grafana (a bot), in the message replied to] firing"),
    ]
    assert [file.name for file in earlier[0].files] == ["core"]


async def test_what_people_say_to_each_other_in_a_voice_chat_is_background(connect, discord):
    core = await connect()
    assert (await core.heard(await discord.say("it is slow", channel="VOICE"))).to == "someone else"
    [earlier] = await core.earlier_than(await discord.ask("why?", channel="VOICE"))
    assert earlier.text == "it is slow"


async def test_only_a_change_that_shows_is_noted_as_an_edit(connect, discord):
    core = await connect()
    question = await discord.ask("see https://status.example/9", files={"a.log": b"a"})
    await discord.update(question, **shapes.article(discord))
    reply = await discord.say("one", thread=question)
    discord.link_epoch += 1
    await discord.update(question, pinned=True)
    await discord.edit(await discord.say("a step", thread=question, user=BOT), "its result")
    await discord.edit(await discord.say("chatter"), "more chatter")
    await discord.edit(reply, "two")
    await core.heard(await discord.ask("last"))
    assert core.edited == [(question.id, question.id), (question.id, reply.id)]


async def test_a_message_that_the_library_cannot_parse_ends_nothing(connect, discord):
    core = await connect()
    first = discord.write("first")
    await discord.say("", thread=first, sticker_items=[{}])
    with pytest.raises(ChatError, match="can't read"):
        await core.earlier_than(await discord.ask("still there?", thread=first))


async def test_an_earlier_message_has_its_authors_nickname(connect, discord):
    core = await connect()
    discord.nicknames["UBOB"] = "Bobby"
    first = discord.write("first")
    await discord.say("mine", user="UBOB", thread=first)
    assert (await core.earlier_than(await discord.ask("whose?", thread=first)))[-1].author == "Bobby"
