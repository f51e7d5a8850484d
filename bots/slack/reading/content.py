"""Takes a message apart into all that it shows: its own words and files, and its forwards, previews and cards.

The parts are quotes whose author and text are still markup.
"""

import re
from collections.abc import Iterator, Mapping

from bots.slack.reading.blocks import Node, fields_of, image, lines, listed, nodes_in, shown
from bots.slack.reading.markup import date, has_words_of, link, literal
from bots.slack.reading.shared_files import attachments_of, caption_of, files_in, name_of
from core.values import Quote

_ORIGINS = ("from_url", "original_url", "app_unfurl_url")
_HEADING = ("pretext", "service_name", "author_name", "author_subname")
# An attachment's other fields follow these, in Slack's order.
_PLACED = (
    *_ORIGINS,
    *_HEADING,
    *("title", "title_link", "text", "blocks", "message_blocks", "image_url", "files", "attachments", "fallback"),
    *("author_link", "service_url", "channel_name", "msg_subtype", "mimetype", "indent", "size"),
)


def typed_text(message: Node) -> str:
    """Slack sends what was typed twice. Only `text` has every character as it was, but it may be just a summary."""
    text = shown(message.get("text"))
    rich_text = [block for block in listed(message, "blocks") if block.get("type") == "rich_text"]
    words = (shown(node.get("text")) for node in nodes_in(rich_text) if node.get("type") == "text")
    if text and has_words_of(text, " ".join(words)):
        return text
    whole = shown(rich_text)
    return whole if has_words_of(whole, text.removesuffix("…")) else lines([text, whole])


def own_words(message: Node) -> str:
    typed = typed_text(message)
    layout = shown([block for block in listed(message, "blocks") if block.get("type") != "rich_text"])
    if not layout:
        return typed
    return layout if f"\n{typed}\n" in f"\n{layout}\n" else lines([typed, layout])


def parts_of(message: Node, details: Mapping[str, Node]) -> list[Quote]:
    """The first part is the message's own. `details` has what `files.info` says about some of its files."""
    return list(_parts("", own_words(message), message, details))


def _parts(author: str, text: str, message: Node, details: Mapping[str, Node]) -> Iterator[Quote]:
    files = [details.get(shown(file.get("id")), file) for file in files_in(message)]
    attachments = dict.fromkeys(attachment for file in files for attachment in attachments_of(file))
    yield Quote(author=author, text=text, files=tuple(attachments))
    for file in files:
        if caption := caption_of(file):
            yield Quote(author=f"About {literal(name_of(file))}", text=caption)
    for attachment in map(_with_forwarded_content, listed(message, "attachments")):
        parts = _parts(_label(attachment), _body(attachment), attachment, details)
        yield from (part for part in parts if part.text or part.files)


def _with_forwarded_content(attachment: Node) -> Node:
    originals = [
        entry["message"] for entry in listed(attachment, "message_blocks") if isinstance(entry.get("message"), dict)
    ]
    merged = dict(attachment)
    for key in ("blocks", "files", "attachments"):
        own = listed(attachment, key)
        merged[key] = own + [each for original in originals for each in listed(original, key) if each not in own]
    return merged


def _label(attachment: Node) -> str:
    if _is_message(attachment):
        author = attachment.get("author_name") or attachment.get("author_subname") or _mention(attachment)
        how = "forwarded" if attachment.get("is_share") else "linked"
        channel = attachment.get("channel_name")
        if channel or attachment.get("channel_id"):
            return f"{author}, {how} from <#{attachment.get('channel_id') or ''}|{literal(channel or '')}>"
        return f"{author}, {how}"
    if host := re.match(r"\w+://([^/?#]+)", _origin(attachment)):
        return f"Preview of {host[1]}"
    is_table = any(block.get("type") == "table" for block in attachment["blocks"])
    return "Table in the message" if is_table else "Card in the message"


def _body(attachment: Node) -> str:
    heading = ("pretext",) if _is_message(attachment) else _HEADING
    title_link = shown(attachment.get("title_link"))
    parts = [
        *dict.fromkeys(shown(attachment.get(key)) for key in heading),
        link(title_link, shown(attachment.get("title"))),
        own_words(attachment),
        image(attachment["image_url"], "") if attachment.get("image_url") else "",
        *fields_of(attachment, without=(*_PLACED, "footer")),
    ]
    body = lines(parts) or shown(attachment.get("fallback"))
    origin = "" if _origin(attachment) == title_link else _origin(attachment)
    sent_at = date(attachment["ts"]) if attachment.get("ts") else ""
    small_print = " · ".join(filter(None, [shown(attachment.get("footer")), sent_at, origin]))
    return lines([body, small_print])


def _is_message(attachment: Node) -> bool:
    return bool(attachment.get("is_share") or attachment.get("is_msg_unfurl"))


def _mention(attachment: Node) -> str:
    return f"<@{attachment['author_id']}>" if attachment.get("author_id") else "Someone"


def _origin(attachment: Node) -> str:
    return next((shown(attachment[key]) for key in _ORIGINS if attachment.get(key)), "")
