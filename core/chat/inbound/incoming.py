"""A person's message, as a platform hands it to the core."""

from dataclasses import dataclass
from typing import Literal

from core.store.arrivals import Arrival
from core.values import Attachment

SeenBy = Literal["the team", "a few", "its sender"]


@dataclass(frozen=True)
class Incoming(Arrival):
    user: str
    text: str  # As typed, less the mention of the bot.
    to: Literal["bot", "someone else"] | None
    files: tuple[Attachment, ...] = ()
    seen_by: SeenBy | None = "the team"  # None where the platform did not say.

    def follows(self, other: Arrival) -> bool:
        return (self.channel, self.thread) == (other.channel, other.thread) and self.sent_at > other.sent_at
