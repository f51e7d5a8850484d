"""The limit on one person's messages a minute."""

import time
from dataclasses import dataclass, field

_WINDOW_SECONDS = 60


@dataclass
class _Sender:
    taken: dict[str, float] = field(default_factory=dict)  # When, by each message's ref: one may come twice.
    told_at: float = float("-inf")


class Flood:
    def __init__(self) -> None:
        self._senders: dict[str, _Sender] = {}

    def lets_in(self, user: str, ref: str, most: int) -> bool:
        sender, now = self._senders.setdefault(user, _Sender()), time.monotonic()
        sender.taken = {each: at for each, at in sender.taken.items() if now - at < _WINDOW_SECONDS}
        if len(sender.taken) < most:
            sender.taken.setdefault(ref, now)
        return ref in sender.taken

    def should_tell(self, user: str) -> bool:
        """Once a minute."""
        sender, now = self._senders[user], time.monotonic()
        if is_due := now - sender.told_at >= _WINDOW_SECONDS:
            sender.told_at = now
        return is_due
