"""The limit on one person's messages a minute."""

import time
from collections import defaultdict
from dataclasses import dataclass, field

_WINDOW_SECONDS = 60


@dataclass
class _Sender:
    accepted_at: dict[str, float] = field(default_factory=dict)  # The key is a message's ref, as one may come twice.
    warned_at: float = float("-inf")


class FloodLimit:
    def __init__(self) -> None:
        self._senders: dict[str, _Sender] = defaultdict(_Sender)

    def allows(self, user: str, ref: str, limit: int) -> bool:
        sender = self._senders[user]
        now = time.monotonic()
        sender.accepted_at = {other: at for other, at in sender.accepted_at.items() if now - at < _WINDOW_SECONDS}
        if len(sender.accepted_at) < limit:
            sender.accepted_at.setdefault(ref, now)
        return ref in sender.accepted_at

    def should_warn(self, user: str) -> bool:
        """A person is warned once a minute."""
        sender = self._senders[user]
        now = time.monotonic()
        if now - sender.warned_at < _WINDOW_SECONDS:
            return False
        sender.warned_at = now
        return True
