"""Builds the messages of the Chat Completions API."""

from collections.abc import Iterable

from core.models.server import Json
from core.values import Blobs, Visual

Content = str | list[Json] | None


def user_message(text: str, visuals: Iterable[Visual], blobs: Blobs) -> Json:
    """The content is plain text where it can be, since some servers take no list of parts."""
    urls = [url for visual in visuals for url in visual.data_urls(blobs)]
    pictures = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return {"role": "user", "content": [*_parts_of(text), *pictures] if pictures else text}


def join_neighbours(messages: Iterable[Json]) -> list[Json]:
    """Joins neighbouring messages of one speaker, since many chat templates demand that roles alternate."""
    joined: list[Json] = []
    for message in messages:
        if joined and joined[-1]["role"] == message["role"] != "tool":
            joined[-1] = {**message, "content": join_contents(joined[-1]["content"], message["content"])}
        else:
            joined.append(message)
    return joined


def join_contents(first: Content, second: Content) -> Content:
    if isinstance(first, list) or isinstance(second, list):
        return [*_parts_of(first), *_parts_of(second)]
    return "\n\n".join(filter(None, [first, second]))


def _parts_of(content: Content) -> list[Json]:
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []
