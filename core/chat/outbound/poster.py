"""Gets one message into a thread exactly once, whatever fails on the way."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from core.errors import ChatError, ChatUnavailableError
from core.ports.chat import Chat
from core.ports.posts import Post
from core.store.deliveries import Deliveries, Slot
from core.values import Thread

logger = structlog.get_logger()


class Poster:
    def __init__(self, chat: Chat, deliveries: Deliveries) -> None:
        self._chat, self._deliveries = chat, deliveries
        self._quiet_until: dict[str, float] = {}  # A channel's threads share its rate limit.

    def seconds_to_wait(self, thread: Thread) -> float:
        return self._quiet_until.get(thread.channel, 0) - time.monotonic()

    async def post(self, slot: Slot, post: Post) -> tuple[str | None, bool]:
        """The message's ref, unless it was refused; and whether it shows this very post, not an earlier try's."""
        attempt = await self._deliveries.begin(slot)
        if attempt.ref:
            return attempt.ref, False
        if not attempt.is_first:
            with refusal_logged(slot.thread):
                event, _ = await self._deliveries.posted(slot)
                ref = await self._chat.find_post(slot.thread, post, slot.key, since=event.at)
                if ref and not await self._deliveries.is_known(slot.thread, ref):
                    await self._deliveries.finish(slot, ref)
                    return ref, False
        try:
            with refusal_logged(slot.thread):
                ref = await self._chat.post(slot.thread, post, slot.key)
                await self._deliveries.finish(slot, ref)
                return ref, attempt.is_first
        except ChatUnavailableError as error:
            if error.retry_after is not None:
                self._quiet_until[slot.thread.channel] = time.monotonic() + error.retry_after
                if attempt.is_first:
                    await self._deliveries.abandon(slot)
            raise
        await self._deliveries.abandon(slot)
        return None, False


@contextmanager
def refusal_logged(thread: Thread) -> Iterator[None]:
    """One refused message must not hold up the rest."""
    try:
        yield
    except ChatError as error:
        logger.error("chat refused", channel=thread.channel, thread=thread.id, cause=str(error))
