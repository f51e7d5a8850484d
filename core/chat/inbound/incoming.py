"""What a person has sent, as a platform hands it to the core."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from core.values import Attachment, Quote

SeenBy = Literal["the team", "a few", "its sender"]


@dataclass(frozen=True)
class Envelope:
    """Where and when a message or a reaction was sent."""

    channel: str
    thread: str  # The ref of the thread that it is in, or that it starts.
    ref: str
    sent_at: int  # This may be any number that grows with the platform's clock.
    in_private_thread: bool | None = field(default=None, kw_only=True)  # None means that the platform did not say.

    @property
    def in_thread(self) -> bool:
        return self.thread != self.ref

    @property
    def is_threadless(self) -> bool:
        """Whether the whole channel is one conversation, as a direct message on Discord is."""
        return self.channel.partition(":")[2] == self.thread


@dataclass(frozen=True)
class BotPost:
    ids: frozenset[str]  # A trigger may name the bot by any of these.
    read: Callable[[], Awaitable[Quote]]  # This may cost requests, and most bots have no trigger.


@dataclass(frozen=True)
class Incoming(Envelope):
    """A message. Another bot's is always to "someone else", so only a trigger can make it start anything."""

    user: str
    text: str  # The text is as typed, but without the mention of the bot.
    to: Literal["bot", "someone else"] | None
    files: tuple[Attachment, ...] = ()
    quotes: tuple[Quote, ...] = ()  # What it forwards, replies to or previews. A command in there is only text.
    seen_by: SeenBy | None = "the team"  # None means that the platform did not say.
    bot: BotPost | None = field(default=None, compare=False)

    def follows(self, other: Envelope) -> bool:
        return self.channel == other.channel and self.thread == other.thread and self.sent_at > other.sent_at
