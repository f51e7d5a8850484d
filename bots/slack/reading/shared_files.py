"""Says what there is to fetch of a file in a message, and what Slack shows beside it."""

import re
from collections.abc import Iterator

from bots.slack.reading.blocks import Node, lines, listed, nodes_in, number, shown
from bots.slack.reading.markup import literal
from core.values import Attachment

_PAGE_MODES = ("quip", "canvas", "email")  # These are downloaded as HTML.
_PERMALINK = re.compile(r"https://[^/]+/files/\w+/(F\w+)")
_REASONS = {
    "tombstone": "it was deleted",
    "file_deleted": "it was deleted",
    "file_not_found": "it was deleted, or is not shared with the bot",
    "hidden_by_limit": "Slack hides it, since it is past the limit of the workspace's plan",
    "access_denied": "Slack does not let the bot see it",
    "not_visible": "Slack does not let the bot see it",
    "missing_scope": "the app needs the files:read scope",
}


def files_in(message: Node) -> Iterator[Node]:
    """Slack lets a block show a stored image only if its sender may see it. Any other address is not fetched."""
    yield from listed(message, "files")
    for node in nodes_in(message.get("blocks")):
        match node.get("slack_file"):
            case {"id": file_id}:
                yield {"id": file_id}
            case {"url": str(url)} if permalink := _PERMALINK.match(url):
                yield {"id": permalink[1]}
            case {"url": str(url)}:
                yield {"name": url.rpartition("/")[2], "url_private": url}


def why_refused(code: str) -> str:
    return _REASONS.get(code, f"Slack said {code}")


def why_missing(file: Node) -> str | None:
    if file.get("is_external") or file.get("mode") == "external":
        address = file.get("external_url") or file.get("url_private") or file.get("permalink")
        return f"it is not stored in Slack, but at {address or 'another service'}"
    states = (shown(file.get("mode")), shown(file.get("file_access")))
    return next((_REASONS[state] for state in states if state in _REASONS), None)


def name_of(file: Node) -> str:
    name = str(file.get("name") or file.get("title") or file.get("id") or "file")
    if file.get("list_csv_download_url"):
        return f"{file.get('title') or name}.csv"
    if file.get("mode") in _PAGE_MODES or file.get("filetype") in _PAGE_MODES:
        return f"{name.removesuffix('.html')}.html"
    return name


def address_of(file: Node) -> str:
    """A file from another organisation, or in a block, has none until `files.info` is asked."""
    return shown(file.get("list_csv_download_url") or file.get("url_private_download") or file.get("url_private"))


def attachments_of(file: Node) -> Iterator[Attachment]:
    if why_missing(file):
        return
    name, address = name_of(file), address_of(file)
    key = shown(file.get("id")) or address
    if address and file.get("edit_timestamp"):  # A canvas, a list or a snippet keeps its id when it is changed.
        key = f"{key}@{file['edit_timestamp']}"
    yield Attachment(name=name, url=address, size=number(file, "size"), id=key)
    if transcript := shown(file.get("vtt")):
        yield Attachment(name=f"{name}.vtt", url=transcript, size=0, id=f"{key}/transcript")
    for position, enclosed in enumerate(listed(file, "attachments")):  # An email has these.
        if url := shown(enclosed.get("url")):
            enclosed_name = shown(enclosed.get("filename")) or "file"
            yield Attachment(name=enclosed_name, url=url, size=number(enclosed, "size"), id=f"{key}/{position}")


def caption_of(file: Node) -> str:
    """Returns markup, which is empty for an ordinary file."""
    if reason := why_missing(file):
        return literal(f"The file can't be fetched: {reason}.")
    title = shown(file.get("title"))
    facts = {
        "Title": "" if title in name_of(file) else title,
        "Description": shown(file.get("alt_txt")),
        "From": _addresses(file, "from"),
        "To": _addresses(file, "to"),
        "Cc": _addresses(file, "cc"),
        "Text": shown(file.get("plain_text")),
        "Transcript": _transcript(file),
    }
    return literal(lines(f"{label}: {fact}" for label, fact in facts.items() if fact))


def _addresses(email: Node, header: str) -> str:
    return ", ".join(shown(person.get("original") or person.get("address")) for person in listed(email, header))


def _transcript(clip: Node) -> str:
    match clip.get("transcription"):
        case {"preview": {"content": str(words), "has_more": True}}:
            return f"{words}… (only its beginning)"
        case {"preview": {"content": str(words)}}:
            return words
        case {"status": "processing"}:
            return "(Slack has not finished it yet)"
        case {"status": _} if not clip.get("vtt"):
            return "(Slack has made none)"
    return ""
