"""Keeps what people sent while the database was failing, since a platform may never send it again."""

from collections.abc import Awaitable, Callable, Hashable

import structlog

from core.errors import ChatError, ChatUnavailableError, StoreError

logger = structlog.get_logger()

Receive = Callable[[], Awaitable[None]]

_MAX_KEPT = 1000


class Unstored:
    def __init__(self, on_kept: Callable[[], None]) -> None:
        self._on_kept = on_kept
        self._stops: dict[Hashable, Receive] = {}
        self._others: dict[Hashable, Receive] = {}

    async def receive(self, sent: Hashable, receive: Receive, *, is_stop: bool) -> None:
        """A `StoreError` is still raised, so that the platform is not told that its event was stored."""
        try:
            await receive()
        except StoreError:
            kept = self._stops if is_stop else self._others
            if len(kept) < _MAX_KEPT:
                kept[sent] = receive
            self._on_kept()
            raise

    async def store(self) -> None:
        """Tries again to store all that is kept, stops first."""
        for kept in (self._stops, self._others):
            for sent, receive in list(kept.items()):
                try:
                    await receive()
                except ChatUnavailableError:  # The sender can't be looked up just now.
                    continue
                except ChatError as error:
                    logger.error("event not stored", cause=str(error))
                except StoreError:
                    raise
                except Exception:  # It would fail again each time, and hold up the others.
                    logger.exception("event not stored")
                del kept[sent]
