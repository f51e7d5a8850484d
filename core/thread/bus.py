"""Tells those who follow a thread what has happened in it, in this process and in the others."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import astuple, dataclass
from functools import partial
from typing import Self

from core.events import Event
from core.store.transaction import Transaction
from core.values import Thread


@dataclass(frozen=True)
class Signal:
    thread: Thread
    kind: str  # This is an event's type, or `slots.ADMITTED`.
    event: Event | None = None  # Only the process that appended an event is handed the event itself.

    def to_payload(self) -> str:
        return json.dumps([astuple(self.thread), self.kind])

    @classmethod
    def from_payload(cls, payload: str) -> Self | None:
        """Returns None for what another program has sent on the same channel."""
        try:
            thread, kind = json.loads(payload)
            return cls(Thread(*thread), kind)
        except (ValueError, TypeError):
            return None


Follower = Callable[[Signal], None]


class Bus:
    def __init__(self) -> None:
        self._followers: dict[str | None, list[Follower]] = {}  # The key is a thread's id, or None for all threads.

    def follow(self, thread: Thread, follower: Follower) -> AbstractContextManager[None]:
        """Whoever follows a conversation also hears of its manual commands and asides."""
        return self._follow(thread.id, follower)

    def follow_all(self, follower: Follower) -> AbstractContextManager[None]:
        return self._follow(None, follower)

    def publish(self, db: Transaction, signal: Signal) -> None:
        """The signal goes out once the transaction is committed, and not at all if it fails."""
        db.after_commit.append(partial(self.deliver, signal))
        db.notify(signal.to_payload())

    def deliver(self, signal: Signal) -> None:
        for key in dict.fromkeys([None, signal.thread.id, signal.thread.parent_id]):
            for follower in self._followers.get(key, []):
                follower(signal)

    @contextmanager
    def _follow(self, key: str | None, follower: Follower) -> Iterator[None]:
        self._followers.setdefault(key, []).append(follower)
        try:
            yield
        finally:
            self._followers[key].remove(follower)
            if not self._followers[key]:
                del self._followers[key]
