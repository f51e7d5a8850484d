"""What the core needs from a platform to learn what was sent while the bot could not hear."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from core.chat.inbound.incoming import Incoming
from core.chat.inbound.reactions import Reaction
from core.values import Thread


class History(Protocol):
    """Its methods raise `ChatError` or `ChatUnavailableError`. Messages come oldest first, as they would have live."""

    async def is_connected(self) -> bool:
        """Says whether the platform's events are arriving now."""

    async def channels(self) -> Sequence[str]:
        """Returns the channels that the bot can read, as far as the platform will say."""

    async def of_channel(self, channel: str, since: datetime) -> Sequence[Incoming]:
        """Returns what was sent since then in the channel itself, and in any of its threads."""

    async def of_thread(self, thread: Thread, since: datetime) -> Sequence[Incoming]: ...

    async def stops_in(self, thread: Thread) -> Sequence[Reaction]:
        """Returns each 🛑 that is on a message of the thread. Their times are not known, and play no part."""
