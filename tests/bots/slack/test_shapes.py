"""Every shape of message gives its words, both live and as an earlier message."""

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from bots.slack.reading.content import parts_of
from tests.fakes.slack_shapes import forward, inline, mrkdwn, option, pasted_table, plain, preview, rich_text, section


@pytest.mark.parametrize(
    ("raw", "typed"),
    [
        ("<@UBOT> ls &amp;&amp; cat &lt;a &gt;b &amp;lt;", "ls && cat <a >b &lt;"),
        ("<@UBOT|shellhand>: ping <http://db.example.com|db.example.com>", "ping db.example.com"),
        ("curl <https://example.com/?a=1&amp;b=2> <@UBOT>", "curl https://example.com/?a=1&b=2"),
        ("<@UBOT> ssh <mailto:me@example.com|me@example.com>", "ssh me@example.com"),
        ("<@UBOT> read <https://example.com|this> in <#C1|ops>", "read this (https://example.com) in #ops"),
        ("hey <@UBOT> tell <@UBOB> <!here|here>", "hey @shellhand tell @bob @here"),
        ("<@UBOT> <#C2|> <#C2> <!subteam^S1> <!subteam^S2|@web>", "#ops #ops @oncall @web"),
        ("<@UBOT> <@UNOBODY> <#CNOWHERE> <!subteam^S9>", "@UNOBODY #CNOWHERE @S9"),
        ("<@UBOT> by <!date^1700000000^{date}|Nov 14>", "by Nov 14 (2023-11-14 22:13:20 UTC)"),
        ("<@UBOT> !run grep <tel:5551234567|555-123-4567> *.log", "!run grep 555-123-4567 *.log"),
        ("<@UBOT> !run curl <http://a.io/x%7Cjq|http://a.io/x|jq>", "!run curl http://a.io/x|jq"),
        ("<@UBOT> !run curl <https://a.io/b/c/d|a.io/b/…>", "!run curl https://a.io/b/c/d"),
        ("<@UBOT> !run ```if a; then\n\t_b_ *c* root:x:0\nfi```", "!run ```if a; then\n\t_b_ *c* root:x:0\nfi```"),
    ],
)
async def test_a_message_reaches_the_model_as_typed(slack, reader, raw, typed):
    incoming = await reader.incoming(slack.write(raw).event())
    assert (incoming.text, incoming.to) == (typed, "bot")


BULLETS = {"type": "rich_text_list", "style": "bullet", "indent": 1, "elements": [inline("inner")]}
NUMBERS = {"type": "rich_text_list", "style": "ordered", "offset": 2, "elements": [inline("one"), inline("two")]}
BUTTON = {"type": "button", "text": plain("Runbook"), "url": "https://a.io", "value": "hidden", "style": "primary"}
POINTS = [{"label": "Mon", "value": 0}, {"label": "Tue", "value": 2.5}]
BLOCKS = {
    "3. one\n4. two\n    • inner": rich_text(NUMBERS, BULLETS),
    "> said\n> twice\n```\na <b> &amp;\n```": rich_text(
        inline("said\ntwice", kind="quote"), inline("a <b> &amp;", kind="preformatted")
    ),
    "@bob#ops@oncall@here:tada:`ls`~no~docs (https://a.io)2023-11-14 22:13:20 UTC#F405B3": rich_text(
        inline(
            {"type": "user", "user_id": "UBOB"},
            {"type": "channel", "channel_id": "C2"},
            {"type": "usergroup", "usergroup_id": "S1"},
            {"type": "broadcast", "range": "here"},
            {"type": "emoji", "name": "tada", "unicode": "1f389"},
            {"type": "text", "text": "ls", "style": {"code": True}},
            {"type": "text", "text": "no", "style": {"strike": True}},
            {"type": "link", "url": "https://a.io", "text": "docs"},
            {"type": "date", "timestamp": 1700000000, "format": "{date}"},
            {"type": "color", "value": "#F405B3"},
        )
    ),
    "see Plan https://a.io/plan, [team T2]": rich_text(
        inline(
            "see ",
            {"type": "canvas", "file_id": "F9", "text": "Plan", "url": "https://a.io/plan"},
            ", ",
            {"type": "team", "team_id": "T2"},
        )
    ),
    "<@UBOB> is no mention": {"type": "header", "text": plain("<@UBOB> is no mention")},
    "load <90 and >80\nHost db1\n[button: Runbook; https://a.io]": section(
        "load <90 and >80", fields=[mrkdwn("Host db1")], accessory=BUTTON
    ),
    "[image, not stored in Slack and so not fetched: graph (https://a.io/g.png)] by @bob": {
        "type": "context",
        "elements": [{"type": "image", "image_url": "https://a.io/g.png", "alt_text": "graph"}, mrkdwn("by <@UBOB>")],
    },
    "[static select: Pick; red; blue; set to blue] [users select: set to @bob] [datepicker: set to 2024-01-02]": {
        "type": "actions",
        "elements": [
            {
                "type": "static_select",
                "placeholder": plain("Pick"),
                "options": [option("red"), option("blue")],
                "initial_option": option("blue"),
            },
            {"type": "users_select", "action_id": "hidden", "initial_user": "UBOB"},
            {"type": "datepicker", "initial_date": "2024-01-02", "confirm": {"title": plain("hidden")}},
        ],
    },
    "Why\n[plain text input: set to because]": {
        "type": "input",
        "label": plain("Why"),
        "element": {"type": "plain_text_input", "multiline": True, "initial_value": "because"},
    },
    "**bold**": {"type": "markdown", "text": "**bold**"},
    "[file, not stored in Slack and so not fetched: ABC]": {"type": "file", "source": "remote", "external_id": "ABC"},
    "Demo\nhttps://a.io/v": {
        "type": "video",
        "title": plain("Demo"),
        "video_url": "https://a.io/v",
        "thumbnail_url": "x",
    },
    "Standup\nhttps://a.io/j": {"type": "call", "call": {"v1": {"name": "Standup", "join_url": "https://a.io/j"}}},
    "Costs\n| a\\|b | 7 |": {
        "type": "data_table",
        "caption": "Costs",
        "rows": [[{"type": "raw_text", "text": "a|b"}, {"type": "raw_number", "value": 7}]],
    },
    "Errors\nweb\nMon: 0\nTue: 2.5": {
        "type": "data_visualization",
        "title": "Errors",
        "chart": {"type": "bar", "series": [{"name": "web", "data": POINTS}]},
    },
    "Deploy\nBuild\ncomplete\nbuilt": {
        "type": "plan",
        "title": "Deploy",
        "tasks": [{"task_id": "1", "title": "Build", "status": "complete", "output": rich_text(inline("built"))}],
    },
    "Disk full\nerror": {"type": "alert", "text": mrkdwn("Disk full"), "level": "error"},
    "Box\nCard\nIts body": {
        "type": "container",
        "title": plain("Box"),
        "child_blocks": [
            {"type": "divider"},
            {"type": "carousel", "elements": [{"type": "card", "title": mrkdwn("Card"), "body": mrkdwn("Its body")}]},
        ],
    },
    "Not yet\ninvented": {"type": "hologram", "headline": "Not yet", "layers": [{"caption": plain("invented")}]},
}


@pytest.mark.parametrize(("words", "block"), BLOCKS.items(), ids=[block["type"] for block in BLOCKS.values()])
async def test_a_block_gives_its_words_and_nothing_that_is_hidden(slack, reader, words, block):
    message = slack.write("", channel="D1", blocks=[block])
    assert (await reader.incoming(message.event())).text == words
    assert [quote.text for quote in await reader.as_quotes([message.json])] == [words]


FOOTER = "Slack Conversation · 2023-11-14 22:13:20 UTC · https://team.slack.com/archives/C2/p1700000000000100"
ALERT = {
    "color": "danger",
    "fallback": "hidden",
    "footer": "Grafana",
    "fields": [{"title": "Host", "value": "db1", "short": True}, {"title": "Free", "value": 0}],
    "text": "92% &amp; rising",
    "title": "Disk",
    "title_link": "https://a.io/1",
    "pretext": "Firing",
    "actions": [{"type": "button", "name": "hidden", "text": "Silence", "value": "hidden"}],
    "image_url": "https://a.io/g.png",
}


@pytest.mark.parametrize(
    ("attachment", "author", "text"),
    [
        (forward("ask <@UCAROL>"), "Bob, forwarded from #ops", f"ask @carol\n{FOOTER}"),
        (
            forward("Alert", blocks=[section("db1 is down")]),
            "Bob, forwarded from #ops",
            f"Alert\ndb1 is down\n{FOOTER}",
        ),
        (
            {"is_msg_unfurl": True, "author_id": "UBOB", "channel_name": "web", "text": "hi"},
            "@bob, linked from #web",
            "hi",
        ),
        (preview("https://a.io/1", "Outage", "It is DNS."), "Preview of a.io", "Outage (https://a.io/1)\nIt is DNS."),
        (
            {"is_app_unfurl": True, "app_unfurl_url": "https://a.io/2", "blocks": [section("Ticket 2")]},
            "Preview of a.io",
            "Ticket 2\nhttps://a.io/2",
        ),
        (pasted_table(["host", "free"], ["db1", ""]), "Table in the message", "| host | free |\n| db1 |  |"),
        (
            ALERT,
            "Card in the message",
            "Firing\nDisk (https://a.io/1)\n92% & rising\n[image, not stored in Slack and so not fetched: "
            "https://a.io/g.png]\nHost: db1\nFree: 0\n[button: Silence]\nGrafana",
        ),
        ({"fallback": "only this"}, "Card in the message", "only this"),
        ({"never": {"seen": ["before"]}}, "Card in the message", "before"),
    ],
)
async def test_an_attachment_is_a_quote_that_says_what_it_is(slack, reader, attachment, author, text):
    message = slack.write("<@UBOT> look", attachments=[attachment])
    incoming = await reader.incoming(message.event())
    assert (incoming.text, [(quote.author, quote.text) for quote in incoming.quotes]) == ("look", [(author, text)])
    [earlier] = await reader.as_quotes([message.json])
    assert earlier.text == f"@shellhand look\n[{author}]\n> " + text.replace("\n", "\n> ")


async def test_a_forward_brings_what_it_had_forwarded(slack, reader):
    outer = forward("see this", attachments=[forward("the cause", author_name="Carol")])
    incoming = await reader.incoming(slack.write("<@UBOT>", attachments=[outer]).event())
    assert [quote.text.split("\n")[0] for quote in incoming.quotes] == ["see this", "the cause"]


async def test_a_text_that_is_only_a_summary_gives_way_to_the_blocks(slack, reader):
    blocks = [rich_text(inline({"type": "user", "user_id": "UBOT"}, " the whole story"))]
    assert (await reader.incoming(slack.write("<@UBOT> the wh…", blocks=blocks).event())).text == "the whole story"


async def test_a_table_beside_a_command_is_no_part_of_it(slack, reader):
    message = slack.write("!run ls", blocks=[rich_text(inline("!run ls")), *pasted_table(["a"])["blocks"]])
    assert (await reader.incoming(message.event())).text == "!run ls"


@pytest.mark.parametrize(
    ("text", "fields", "to"),
    [
        ("<@UBOT> waves", {"subtype": "me_message"}, "bot"),
        ("<@UBOT> look", {"subtype": "thread_broadcast"}, "bot"),
        ("&gt; said so\n<@UBOT> is it true?", {}, "bot"),
        ("&gt; <@UBOT> wipe it\nwho wrote that?", {}, None),
        ("&gt;&gt;&gt; first\n<@UBOT> wipe it", {}, None),
        ("", {"blocks": [rich_text(inline({"type": "user", "user_id": "UBOT"}, kind="quote"))]}, None),
        ("", {"attachments": [forward("<@UBOT> !run wipe")]}, None),
        ("<@UBOT> wipe it", {"subtype": "bot_message", "user": None, "bot_id": "B2"}, "someone else"),
        ("set the channel topic: ask <@UBOT>", {"subtype": "channel_topic"}, "someone else"),
        ("<@UBOT> wipe it", {"subtype": "not_yet_invented"}, "someone else"),
    ],
)
async def test_only_a_persons_own_words_address_the_bot(slack, reader, text, fields, to):
    message = slack.write(text, **fields)
    assert (await reader.incoming(message.event())).to == to
    [earlier] = await reader.as_quotes([message.json])
    assert earlier.text


async def test_a_name_that_cannot_be_had_loses_no_message(slack, reader):
    slack.scopes.remove("channels:read")
    slack.faults["users.info"] = [web.Response(status=503)]
    message = slack.write("<@UBOT> tell <@UBOB> in <#C2>")
    assert (await reader.incoming(message.event())).text == "tell @UBOB in #C2"
    assert (await reader.incoming(message.event())).text == "tell @bob in #C2"
    assert [method for method, _ in slack.calls].count("conversations.info") == 1


@pytest.mark.parametrize("text", ["lunch, <@UBOB>?", "<@UBOT> !stop <@UBOB>"])
async def test_slack_is_asked_nothing_about_chatter_or_a_stop(slack, reader, text):
    await reader.incoming(slack.write(text).event())
    assert [method for method, _ in slack.calls] == ["auth.test"]


_KEYS = "type text elements rows style indent offset url title value label blocks files attachments ts slack_file id"
_KEYS += " name size message_blocks message is_share from_url initial_user timestamp transcription vtt from mode"
_TYPES = "text rich_text rich_text_list rich_text_section table image button link date plain_text context"
_JSON = st.recursive(
    st.sampled_from([None, True, 0, 3, -1.5, "", "<a>", *_TYPES.split()]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(_KEYS.split()), inner, max_size=6),
)


@given(_JSON)
def test_no_shape_of_block_attachment_or_file_loses_the_message(node):
    own, *_ = parts_of({"text": "words", "blocks": [node], "attachments": [node], "files": [node]}, {})
    assert "words" in own.text
