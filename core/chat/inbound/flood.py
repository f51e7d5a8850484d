"""The limit on one person's messages a minute."""

import time
from dataclasses import dataclass, field

from cachetools import TTLCache

_WINDOW_SECONDS = 60
_MAX_SENDERS = 10_000


@dataclass
class _Sender:
    accepted_at: dict[str, float] = field(default_factory=dict)  # The key is a message's ref, as one may come twice.
    warned_at: float = float("-inf")


class FloodLimit:
    def __init__(self) -> None:
        self._senders: TTLCache[str, _Sender] = TTLCache(_MAX_SENDERS, _WINDOW_SECONDS)

    def allows(self, user: str, ref: str, limit: int) -> bool:
        sender = self._sender(user)
        now = time.monotonic()
        sender.accepted_at = {other: at for other, at in sender.accepted_at.items() if now - at < _WINDOW_SECONDS}
        if len(sender.accepted_at) < limit:
            sender.accepted_at.setdefault(ref, now)
        return ref in sender.accepted_at

    def should_warn(self, user: str) -> bool:
        """A person is warned once a minute."""
        sender = self._sender(user)
        now = time.monotonic()
        if now - sender.warned_at < _WINDOW_SECONDS:
            return False
        sender.warned_at = now
        return True

    def _sender(self, user: str) -> _Sender:
        sender = self._senders.get(user) or _Sender()
        self._senders[user] = sender  # This also renews its time in the cache.
        return sender
