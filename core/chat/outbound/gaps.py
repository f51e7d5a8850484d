"""An event that can't be shown costs one message that says so, and the thread's later posts go on."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog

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
            return await show()
        except (ChatUnavailableError, StoreError):
            raise
        except Exception:
            return await self._try_again(thread, event, show)

    async def _try_again(self, thread: Thread, event: Event, show: Callable[[], Awaitable[Result]]) -> Result | None:
        try:
            return await show()
        except (ChatUnavailableError, StoreError):
            raise
        except Exception as error:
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
