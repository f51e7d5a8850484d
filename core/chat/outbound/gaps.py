"""An event that can't be shown costs one message that says so, and the thread's later posts go on."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt

from core.chat.outbound.answers import answer_as_file
from core.chat.outbound.poster import Poster
from core.errors import ChatUnavailableError, StoreError
from core.events import ActionEnded, ActionStarted, Answered, ApprovalDecided, ApprovalRequested, Event
from core.ports.posts import Note
from core.store.posts import PostId
from core.text.masking.masker import Masker
from core.values import Thread

logger = structlog.get_logger()

Result = TypeVar("Result")

_ANSWER_FILE_PART = 1000  # No piece of an answer has this number.


class Gaps:
    def __init__(self, poster: Poster, masker: Masker) -> None:
        self._poster = poster
        self._masker = masker

    async def guard(self, thread: Thread, event: Event, show: Callable[[], Awaitable[Result]]) -> Result | None:
        """Returns None if `show` meets a fault of our own twice. An outage is left for the caller to wait out."""
        try:
            async for attempt in AsyncRetrying(
                retry=retry_if_exception(_is_own_fault), stop=stop_after_attempt(2), reraise=True
            ):
                with attempt:
                    return await show()
        except Exception as error:
            if not _is_own_fault(error):
                raise
            logger.exception("event not shown", seq=event.seq)
            await self._explain(thread, event, f"because of a fault in shellhand ({type(error).__name__})")
            if isinstance(event, Answered):
                file = await asyncio.to_thread(answer_as_file, event.text, self._masker)
                await self._poster.post(PostId(thread, event.seq, part=_ANSWER_FILE_PART), file)
        return None

    async def explain_refusal(self, thread: Thread, event: Event) -> None:
        await self._explain(thread, event, "because the platform refused it")

    async def _explain(self, thread: Thread, event: Event, cause: str) -> None:
        seq = event.seq
        what = "A message"
        advice = f"`shellhand export {thread.main.id}` saves the thread."
        match event:
            case ActionStarted():
                what = "A step"
            case ActionEnded():
                seq, what = event.action, "A step"  # A start and its end share one message, and so one note.
            case ApprovalRequested():
                what = "A request for approval"
                advice = "Nothing runs unapproved: it expires, and !stop withdraws it."
            case ApprovalDecided():
                seq, what = event.approval, "The decision on a request for approval"
            case Answered():
                what = "Part of the answer"
        text = f"{what} could not be shown here, {cause}. The bot's log has more. {advice}"
        await self._poster.post(PostId(thread, seq).stand_in, Note("failed", text))


def _is_own_fault(error: BaseException) -> bool:
    return isinstance(error, Exception) and not isinstance(error, ChatUnavailableError | StoreError)
