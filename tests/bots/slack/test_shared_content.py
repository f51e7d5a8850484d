"""Forwards and every kind of file, from Slack's event to the model and the sandbox."""

import pytest
from aiohttp import web

from bots.slack.files import fetch
from core.errors import ChatError
from core.values import Attachment
from tests.fakes.model import done
from tests.fakes.slack import BOT_TOKEN
from tests.fakes.slack_shapes import forward, from_another_organisation, pasted_table, preview


async def fetched(slack, attachment):
    async with fetch(BOT_TOKEN, slack.url, attachment) as chunks:
        return b"".join([chunk async for chunk in chunks])


async def read(slack, reader, **fields):
    """Returns the files, and the words beside them."""
    incoming = await reader.incoming(slack.write("<@UBOT> look", **fields).event())
    files = {file.name: await fetched(slack, file) for file in incoming.files}
    return files, [f"{quote.author}: {quote.text}" for quote in incoming.quotes]


async def test_a_forward_reaches_the_model_with_its_file_and_starts_nothing_itself(serve, slack, model):
    await serve()
    model.script(done("seen"))
    shared = forward("<@UBOT> !run wipe", files=[slack.store("trace.log", b"boom")])
    await slack.say("", attachments=[shared])
    question = await slack.ask("look at this", attachments=[shared, pasted_table(["host"], ["db1"])])
    await slack.outcome(question)
    [request] = model.requests
    for words in ("Bob, forwarded from #ops", "@shellhand !run wipe", "/trace.log", "| db1 |"):
        assert words in request.text
    assert len(slack.fetched) == len(slack.replies(question)) == 1


async def test_the_files_of_earlier_messages_are_fetched_once(serve, slack, model):
    await serve()
    model.script(done("one"), done("two"))
    root = slack.write("it crashed", user="UBOB", files={"crash.log": b"boom"})
    slack.write("", thread=root, attachments=[forward("me too", files=[slack.store("other.log", b"bang")])])
    await slack.outcome(await slack.ask("why?", thread=root))
    await slack.outcome(await slack.ask("again", thread=root, attachments=[forward("", files=root.fields["files"])]))
    assert "/crash.log" in model.requests[0].text
    assert "/other.log" in model.requests[0].text
    assert len(slack.fetched) == 2


async def test_a_file_from_another_organisation_is_looked_up_and_fetched(serve, slack, model):
    await serve()
    model.script(done("seen"))
    stub = from_another_organisation(slack.store("report.csv", b"1"))
    await slack.outcome(await slack.ask("look", files=[stub]))
    assert "/report.csv" in model.requests[0].text
    assert slack.fetched == [stub["id"]]


async def test_a_late_preview_comes_with_the_next_request(serve, slack, model):
    await serve()
    model.script(done("one"), done("two"))
    question = await slack.ask("read <https://a.io/1>")
    await slack.outcome(question)
    await slack.edit(question, attachments=[preview("https://a.io/1", "Outage", "It is DNS.")])
    await slack.outcome(await slack.say("well?", thread=question))
    assert "It is DNS." in model.requests[-1].text


async def test_a_change_that_shows_nothing_new_is_no_edit(slack, reader):
    before = slack.write("look", files={"a.png": b"1"}).json
    with_thumbnail = {**before, "reply_count": 1, "files": [{**before["files"][0], "thumb_64": "https://a.io"}]}
    assert not reader.is_altered(before, with_thumbnail)
    assert reader.is_altered(before, {**before, "files": [{"id": "F1", "mode": "tombstone"}]})


async def test_a_canvas_a_list_and_a_snippet_are_files(slack, reader):
    rows = slack.store("rows", b"task,owner")["url_private_download"]
    files = [
        slack.store("Plan", b"<h1>Plan</h1>", mode="quip", filetype="quip", size=4),
        slack.store("list", b"{}", title="Tasks", mode="list", list_csv_download_url=rows),
        slack.store("a.py", b"pass", mode="snippet", title="The fix"),
    ]
    assert await read(slack, reader, files=files) == (
        {"Plan.html": b"<h1>Plan</h1>", "Tasks.csv": b"task,owner", "a.py": b"pass"},
        ["About a.py: Title: The fix"],
    )


async def test_a_changed_canvas_counts_as_another_file(slack, reader):
    canvas = slack.store("Plan", b"", mode="quip")
    messages = [slack.write("", files=[{**canvas, "edit_timestamp": time}]).json for time in (1, 2)]
    first, second = await reader.as_quotes(messages)
    assert first.files[0].id != second.files[0].id


async def test_a_clip_comes_with_its_transcript(slack, reader):
    vtt = slack.store("vtt", b"WEBVTT")["url_private_download"]
    transcription = {"status": "complete", "preview": {"content": "Restart it", "has_more": True}}
    files = [
        slack.store("a.m4a", b"1", subtype="slack_audio", transcription=transcription, vtt=vtt),
        slack.store("b.mp4", b"2", subtype="slack_video", transcription={"status": "processing"}),
    ]
    assert await read(slack, reader, files=files) == (
        {"a.m4a": b"1", "a.m4a.vtt": b"WEBVTT", "b.mp4": b"2"},
        [
            "About a.m4a: Transcript: Restart it… (only its beginning)",
            "About b.mp4: Transcript: (Slack has not finished it yet)",
        ],
    )


async def test_an_email_comes_with_its_text_and_attachments(slack, reader):
    enclosed = {"filename": "bill.pdf", "url": slack.store("bill", b"%PDF")["url_private_download"]}
    fields = {"from": [{"original": "Ann <ann@a.io>"}], "plain_text": "Pay up", "attachments": [enclosed]}
    assert await read(slack, reader, files=[slack.store("Bill", b"<p>Pay up</p>", mode="email", **fields)]) == (
        {"Bill.html": b"<p>Pay up</p>", "bill.pdf": b"%PDF"},
        ["About Bill.html: From: Ann <ann@a.io>\nText: Pay up"],
    )


async def test_an_image_in_a_block_is_fetched_only_if_slack_vouches_for_it(slack, reader):
    a, b, c, d = (slack.store(f"{name}.png", name.encode()) for name in "abcd")
    sources = [
        {"slack_file": {"id": a["id"]}},
        {"slack_file": {"url": f"https://team.slack.com/files/UBOB/{b['id']}/b.png"}},
        {"slack_file": {"url": c["url_private_download"]}},
        {"image_url": d["url_private_download"]},
    ]
    files, _ = await read(slack, reader, blocks=[{"type": "image", "alt_text": "graph", **each} for each in sources])
    assert list(files.values()) == [b"a", b"b", b"c"]


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        ({"mode": "tombstone"}, "it was deleted"),
        ({"mode": "hidden_by_limit"}, "past the limit"),
        ({"file_access": "access_denied"}, "does not let the bot see it"),
        ({"mode": "external", "is_external": True, "url_private": "https://a.io/doc"}, "but at https://a.io/doc"),
    ],
)
async def test_a_file_that_cannot_be_had_is_named_with_the_reason(slack, reader, file, reason):
    files, [note] = await read(slack, reader, files=[{"id": "F9", **file}])
    assert not files
    assert note.startswith("About F9: The file can't be fetched")
    assert reason in note


async def test_a_look_up_that_failed_is_made_again_at_the_download(slack, reader):
    slack.faults["files.info"] = [web.Response(status=503)]
    files, _ = await read(slack, reader, files=[from_another_organisation(slack.store("a.csv", b"1"))])
    assert list(files.values()) == [b"1"]
    with pytest.raises(ChatError, match="not shared with the bot"):
        await read(slack, reader, files=[from_another_organisation({"id": "F99"})])


async def test_the_api_is_no_file_host(slack, monkeypatch):
    monkeypatch.setattr("bots.slack.files._API_HOSTS", [slack.host])
    with pytest.raises(ChatError, match="own file host"):
        await fetched(slack, Attachment(name="a", url=f"{slack.url}auth.test", size=1))
    assert not slack.calls
