"""Edits the message of a step, a card or a question to show its outcome. One that is put off becomes an errand."""

import asyncio
import time
from functools import partial

from core.chat.outbound.errands import Errands
from core.chat.outbound.gaps import Gaps
from core.chat.outbound.poster import Poster, refusal_logged
from core.errors import ChatUnavailableError
from core.events import ActionEnded, ApprovalDecided, Folded, QuestionClosed
from core.ports.chat import Chat
from core.ports.posts import Post
from core.store.posts import PostId
from core.values import Thread

Outcome = ActionEnded | ApprovalDecided | QuestionClosed


class Editor:
    def __init__(self, chat: Chat, poster: Poster, errands: Errands, gaps: Gaps, prompt_seconds: float) -> None:
        self._chat = chat
        self._poster = poster
        self._errands = errands
        self._gaps = gaps
        self._prompt_seconds = prompt_seconds
        self._no_edits_until = 0.0  # Slack limits edits for a whole workspace.

    async def show(self, message: PostId, outcome: Outcome | Folded, post: Post) -> None:
        """If the message is gone or can't be edited, the post goes out as a new one."""
        thread = message.thread
        post_anew = partial(self._poster.post, PostId(thread, outcome.seq), post)
        ref = await self._poster.ref_of(message)
        if not ref:
            await post_anew()
            return

        async def edit_later() -> None:
            await asyncio.sleep(self._no_edits_until - time.monotonic())
            if not await self._edit(thread, ref, post):
                await post_anew()

        subject = f"edit of {ref}"
        must_wait = time.monotonic() < self._no_edits_until or self._errands.has(thread, subject)
        is_edited = None if must_wait else await self._edit_promptly(thread, ref, post)
        if is_edited is None:
            self._errands.start(thread, subject, outcome.seq, partial(self._gaps.guard, thread, outcome, edit_later))
        elif not is_edited:
            await post_anew()

    async def _edit_promptly(self, thread: Thread, ref: str, post: Post) -> bool | None:
        """Returns None if the edit must be put off."""
        try:
            async with asyncio.timeout(self._prompt_seconds):
                return await self._edit(thread, ref, post)
        except (ChatUnavailableError, TimeoutError) as error:
            asked_for = error.retry_after if isinstance(error, ChatUnavailableError) else None
            self._no_edits_until = time.monotonic() + (asked_for or self._prompt_seconds)
            return None

    async def _edit(self, thread: Thread, ref: str, post: Post) -> bool:
        """Returns False if the platform refuses."""
        with refusal_logged(thread):
            await self._chat.edit(thread, ref, post)
            return True
        return False
