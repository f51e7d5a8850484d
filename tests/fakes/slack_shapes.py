"""Builds the parts of a message as Slack sends them."""

import html
import re


def plain(text):
    return {"type": "plain_text", "text": text, "emoji": True}


def mrkdwn(text):
    return {"type": "mrkdwn", "text": text, "verbatim": False}


def section(text, **fields):
    return {"type": "section", "block_id": "hidden", "text": mrkdwn(text), **fields}


def option(text):
    return {"text": plain(text), "value": "hidden"}


def inline(*elements, kind="section"):
    elements = [{"type": "text", "text": each} if isinstance(each, str) else each for each in elements]
    return {"type": f"rich_text_{kind}", "elements": elements}


def rich_text(*elements):
    return {"type": "rich_text", "block_id": "hidden", "elements": list(elements)}


def typed(text):
    """Returns the blocks that Slack's clients send beside a person's `text`."""
    elements = []
    for piece in filter(None, re.split(r"(<[^<>]+>)", text)):
        target, _, label = html.unescape(piece[1:-1]).partition("|")
        if piece.startswith("<@"):
            elements.append({"type": "user", "user_id": target[1:]})
        elif piece.startswith("<#"):
            elements.append({"type": "channel", "channel_id": target[1:]})
        elif piece.startswith("<!subteam^"):
            elements.append({"type": "usergroup", "usergroup_id": target.partition("^")[2]})
        elif piece.startswith("<!"):
            elements.append({"type": "broadcast", "range": target[1:]})
        elif piece.startswith("<"):
            elements.append({"type": "link", "url": target, **({"text": label} if label else {})})
        else:
            elements.append(html.unescape(piece))
    return [rich_text(inline(*elements))]


def forward(text, *, blocks=None, **fields):
    return {
        "is_share": True,
        "is_msg_unfurl": True,
        "ts": "1700000000.000100",
        "author_id": "UBOB",
        "author_name": "Bob",
        "author_subname": "Bob",
        "author_link": "https://team.slack.com/team/UBOB",
        "channel_id": "C2",
        "channel_team": "T1",
        "from_url": "https://team.slack.com/archives/C2/p1700000000000100",
        "color": "D0D0D0",
        "text": text,
        "fallback": f"[November 14th, 2023 10:13 PM] bob: {text}",
        "message_blocks": [{"team": "T1", "channel": "C2", "message": {"blocks": blocks or typed(text)}}],
        "mrkdwn_in": ["text"],
        "footer": "Slack Conversation",
        **fields,
    }


def preview(url, title, text):
    return {
        "id": 1,
        "from_url": url,
        "original_url": url,
        "title": title,
        "title_link": url,
        "text": text,
        "fallback": title,
        "service_icon": "https://example.com/hidden.ico",
        "thumb_url": "https://example.com/hidden.png",
        "thumb_width": 80,
    }


def pasted_table(*rows):
    """The first row is bold, which makes its cells rich text."""
    heading = [rich_text(inline({"type": "text", "text": cell, "style": {"bold": True}})) for cell in rows[0]]
    body = [[{"type": "raw_text", "text": cell} if cell else None for cell in row] for row in rows[1:]]
    return {"id": 1, "fallback": "[no preview available]", "blocks": [{"type": "table", "rows": [heading, *body]}]}


def from_another_organisation(file):
    return {"id": file["id"], "mode": "file_access", "file_access": "check_file_info", "created": 0, "user": ""}
