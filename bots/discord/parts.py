"""Describes what a message shows besides its text: embeds, components, polls, stickers and files."""

from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Protocol
from urllib.parse import unquote

import discord

from bots.discord.files import FILE_HOSTS, unsigned
from bots.discord.tokens import time_text
from core.values import Attachment, Quote

_PREVIEW_TYPES = ("link", "article", "image", "video", "gifv")
_OWN_ORIGINS = tuple(f"https://{host}/" for host in FILE_HOSTS)

# A piece is a line of text, or a file. An empty one is left out.
_Piece = str | Attachment | None
_Body = discord.Message | discord.MessageSnapshot


class _Media(Protocol):
    @property
    def url(self) -> str | None: ...

    @property
    def proxy_url(self) -> str | None: ...


def files_of(body: _Body) -> tuple[Attachment, ...]:
    return tuple(_file(each) for each in body.attachments)


def parts_of(message: discord.Message) -> list[Quote]:
    """The text of these quotes still holds Discord's tokens."""
    parts = list(_body_parts(message))
    if message.poll:
        parts.append(_quote("A poll", _poll(message.poll)))
    if message.activity:
        activity = message.application.name if message.application else "an activity"
        parts.append(Quote(author="An invitation", text=f"Join {activity}"))
    for snapshot in message.message_snapshots:
        forward = Quote(author="A forwarded message", text=snapshot.content, files=files_of(snapshot))
        parts.append(merged(forward, _body_parts(snapshot)))
    return parts


def title_of(thread: discord.Thread) -> Quote:
    tags = ", ".join(tag.name for tag in thread.applied_tags)
    return Quote(author="The title of this thread", text=f"{thread.name} (tags: {tags})" if tags else thread.name)


def fingerprint(message: discord.Message) -> int:
    """Returns a number that changes with what the message shows, but not with the signatures of its links."""
    shown = merged(Quote(author="", text=message.content, files=files_of(message)), parts_of(message))
    return hash((shown.text, *(file.id for file in shown.files)))


def merged(quote: Quote, parts: Iterable[Quote]) -> Quote:
    """Returns one quote that holds the parts too, each under its name."""
    lines, files = [quote.text], list(quote.files)
    for part in parts:
        lines.append(f"[{part.author}] {part.text}".rstrip())
        files += part.files
    return quote.model_copy(update={"text": "\n".join(filter(None, lines)), "files": tuple(files)})


def _body_parts(body: _Body) -> Iterator[Quote]:
    for embed in body.embeds:
        yield _quote("A link's preview" if embed.type in _PREVIEW_TYPES else "An embed", _embed(embed))
    if body.components:
        yield _quote("An app's layout", _components(body.components))
    for sticker in body.stickers:
        yield Quote(author="A sticker", text=sticker.name)
    for file in body.attachments:
        if body.flags.voice:
            yield Quote(author="A voice message", text=f"Its audio is {file.filename}. Discord gives no transcript.")
        if file.description:
            yield Quote(author=f"The description of {_file(file).name}", text=file.description)


def _quote(author: str, pieces: Iterable[_Piece]) -> Quote:
    found = list(filter(None, pieces))
    text = "\n".join(piece for piece in found if isinstance(piece, str))
    return Quote(author=author, text=text, files=tuple(piece for piece in found if isinstance(piece, Attachment)))


def _file(file: discord.Attachment) -> Attachment:
    """Discord strips a name of all but ASCII, and then keeps the name that people see as the title."""
    suffix = PurePosixPath(file.filename).suffix
    name = file.title.removesuffix(suffix) + suffix if file.title else file.filename
    return Attachment(name=name, url=file.url, size=file.size, id=str(file.id))


def _embed(embed: discord.Embed) -> Iterator[_Piece]:
    yield embed.provider.name
    yield _link(embed.author.name, embed.author.url)
    yield _link(embed.title, embed.url)
    yield embed.description
    for field in embed.fields:
        yield f"{field.name}: {field.value}"
    yield _picture(embed.image)
    if embed.type in (None, "rich", "image"):
        yield _picture(embed.thumbnail)
    elif embed.thumbnail.url:  # A site's logo is not worth a download.
        yield f"Thumbnail, not fetched: {embed.thumbnail.url}"
    if embed.video.url:
        yield f"Video, not fetched: {embed.video.url}"
    yield embed.footer.text
    if embed.timestamp:
        yield time_text(embed.timestamp)


def _components(components: Iterable[discord.Component]) -> Iterator[_Piece]:
    for component in components:
        match component:
            case discord.ActionRow() | discord.Container():
                yield from _components(component.children)
            case discord.SectionComponent():
                yield from _components([*component.children, component.accessory])
            case discord.TextDisplay():
                yield component.content
            case discord.Button():
                yield f"Button: {_link(_label(component.emoji, component.label), component.url)}"
            case discord.SelectMenu():
                yield f"Menu: {component.placeholder or 'Make a selection'}"
                yield from (f"- {_link(option.label, option.description)}" for option in component.options)
            case discord.ThumbnailComponent():
                yield from (component.description, _picture(component.media))
            case discord.MediaGalleryComponent():
                for item in component.items:
                    yield from (item.description, _picture(item.media))
            case discord.FileComponent():
                yield _media_file(component.media.url, component.name, component.size or 0)


def _poll(poll: discord.Poll) -> Iterator[_Piece]:
    yield poll.question
    for answer in poll.answers:
        yield f"- {_label(answer.emoji, answer.text)} (votes: {answer.vote_count})"
    if poll.multiple:
        yield "Several answers may be chosen."
    if poll.expires_at:
        yield f"Open until {time_text(poll.expires_at)}"


def _picture(media: _Media) -> _Piece:
    """A picture from another site is fetched only as Discord's own copy, which is what people see too."""
    if not media.url:
        return None
    if media.url.startswith(_OWN_ORIGINS):
        return _media_file(media.url)
    if media.proxy_url:
        return _media_file(media.proxy_url)
    return f"Picture, not fetched since Discord has no copy: {media.url}"


def _media_file(url: str, name: str | None = None, size: int = 0) -> Attachment:
    """Such a file has no id, but its path outlasts its signature."""
    return Attachment(name=name or unquote(PurePosixPath(unsigned(url)).name), url=url, size=size, id=unsigned(url))


def _label(emoji: discord.PartialEmoji | discord.Emoji | None, text: str | None) -> str:
    return f"{emoji or ''} {text or ''}".strip()


def _link(label: str | None, target: str | None) -> str:
    return f"{label} ({target})" if label and target else label or target or ""
