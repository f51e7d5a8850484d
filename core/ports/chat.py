"""What the core needs from a chat platform."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol

from core.ports.posts import Answer, Code, Post, PrivateNote, Progress
from core.values import Attachment, Membership, Person, Quote, Thread

Meaning = Literal["approve", "deny", "repeat", "stop"] | int  # A number picks one of a question's options.


@dataclass(frozen=True)
class Emoji:
    user: str
    name: str  # The name includes the skin tone, since each tone is added and removed by itself.
    meaning: Meaning


@dataclass(frozen=True)
class Member:
    person: Person
    membership: Membership = field(default_factory=Membership)
    timezone: str | None = None


# Streams an attachment from the named platform.
Download = Callable[[str, Attachment], AbstractAsyncContextManager[AsyncIterator[bytes]]]


class Chat(Protocol):
    """One chat platform. Its methods raise `ChatError` or `ChatUnavailableError`."""

    platform: str
    shows_pictures: bool
    whom_to_ask: str  # Someone who may not use the bot is told to ask these people.
    where_private_notes_go: str

    def lay_out(self, post: Answer | Code) -> list[Post]:
        """Splits the post into posts that each fit in one message."""

    def shows_exactly(self, command: str) -> bool:
        """Says whether a card can hold the whole command, unaltered."""

    async def member(self, channel: str, user: str) -> Member | None:
        """Returns None for a guest, an outsider or a bot."""

    async def earlier_messages(self, channel: str, thread: str, before: str) -> list[Quote]:
        """Returns what others than the bot wrote in the thread, oldest first, each with its ref and files."""

    async def post(self, thread: Thread, post: Post, key: str) -> str:
        """Returns the new message's ref. For an unposted thread it goes to the channel, and begins the thread."""

    async def find_post(self, thread: Thread, post: Post, key: str, since: datetime) -> str | None:
        """Looks for a post that may have arrived although its sender never heard so, and returns its ref."""

    async def send_privately(self, thread: Thread, note: PrivateNote) -> None: ...

    async def edit(self, thread: Thread, ref: str, post: Post) -> None: ...

    async def show_progress(self, thread: Thread, ref: str, progress: Progress) -> None: ...

    async def offer_choices(self, thread: Thread, ref: str, choices: Sequence[Meaning]) -> None:
        """Puts the emoji of each choice on a card or a question, so that one click answers it."""

    async def emoji_on(self, thread: Thread, ref: str) -> list[Emoji]: ...
