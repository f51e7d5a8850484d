"""Gets one message into a thread exactly once, whatever fails on the way."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import structlog
from cachetools import LRUCache
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_exponential

from core.errors import ChatError, ChatUnavailableError
from core.ports.chat import Chat
from core.ports.posts import Post
from core.store.database import Database
from core.store.posts import PostId
from core.store.transaction import Transaction
from core.values import Thread

logger = structlog.get_logger()

_MAX_CHANNELS = 10_000
_BACKOFF = wait_exponential(multiplier=0.5, max=30)


@dataclass(frozen=True)
class Posted:
    ref: str | None  # There is no ref if the platform refused the message.
    is_current: bool = False  # The message shows this very post, and not an earlier try's version of it.


@dataclass(frozen=True)
class _EarlierTry:
    ref: str | None  # With no ref, it is not known whether that try arrived.


class Poster:
    def __init__(self, chat: Chat, database: Database) -> None:
        self._chat = chat
        self._database = database
        self._rate_limited_until: LRUCache[str, float] = LRUCache(_MAX_CHANNELS)  # A channel's threads share a limit.

    def seconds_to_wait(self, thread: Thread) -> float:
        return self._rate_limited_until.get(thread.channel, 0) - time.monotonic()

    async def ref_of(self, post_id: PostId) -> str | None:
        return await self._database.run(lambda db: db.posts.ref(post_id))

    async def latest_posted(self, thread: Thread, seqs: list[int]) -> PostId | None:
        seq = await self._database.run(lambda db: db.posts.latest_of(thread, seqs))
        return PostId(thread, seq) if seq else None

    async def post(self, post_id: PostId, post: Post) -> Posted:
        earlier = await self._database.run(partial(_note_try, post_id=post_id))
        if earlier and (ref := earlier.ref or await self._find_lost_post(post_id, post)):
            return Posted(ref)
        is_first_try = earlier is None
        try:
            with refusal_logged(post_id.thread):
                ref = await self._chat.post(post_id.thread, post, post_id.key)
                await self._save_ref(post_id, ref)
                return Posted(ref, is_current=is_first_try)
        except ChatUnavailableError as error:
            if error.retry_after is not None:  # A rate limit also says that this try did not arrive.
                self._rate_limited_until[post_id.thread.channel] = time.monotonic() + error.retry_after
                if is_first_try:
                    await self._forget(post_id)
            raise
        await self._forget(post_id)
        return Posted(ref=None)

    async def _find_lost_post(self, post_id: PostId, post: Post) -> str | None:
        """Looks in the thread for an earlier try that arrived although its sender never heard so."""
        thread = post_id.thread
        event = await self._database.run(lambda db: db.events.get(thread.id, post_id.seq))
        with refusal_logged(thread):
            ref = await self._chat.find_post(thread, post, post_id.key, since=event.at)
            # A ref that is known already belongs to another post that looks the same.
            if ref and not await self._database.run(lambda db: db.posts.has_ref(thread.channel, ref)):
                await self._save_ref(post_id, ref)
                return ref
        return None

    async def _save_ref(self, post_id: PostId, ref: str) -> None:
        await self._database.run(lambda db: db.posts.set_ref(post_id, ref))

    async def _forget(self, post_id: PostId) -> None:
        await self._database.run(lambda db: db.posts.delete(post_id))


def _note_try(db: Transaction, post_id: PostId) -> _EarlierTry | None:
    db.lock(post_id.thread.channel)
    if db.posts.exists(post_id):
        return _EarlierTry(db.posts.ref(post_id))
    db.posts.add(post_id)
    return None


@contextmanager
def refusal_logged(thread: Thread) -> Iterator[None]:
    """One refused message must not hold up the rest."""
    try:
        yield
    except ChatError as error:
        logger.error("chat refused", channel=thread.channel, thread=thread.id, cause=str(error))


def waiting_out(*outages: type[Exception]) -> AsyncRetrying:
    """Returns a caller that tries again for as long as it takes, and no sooner than the platform asks."""
    return AsyncRetrying(retry=retry_if_exception_type(outages), wait=_seconds_to_wait, before_sleep=_log_outage)


def _seconds_to_wait(attempt: RetryCallState) -> float:
    error = attempt.outcome.exception() if attempt.outcome else None
    asked_for = error.retry_after if isinstance(error, ChatUnavailableError) else None
    return asked_for or _BACKOFF(attempt)


def _log_outage(attempt: RetryCallState) -> None:
    if attempt.outcome:  # The dispatcher has put the channel and the thread in the log's context.
        logger.warning("chat unavailable", cause=str(attempt.outcome.exception()))
