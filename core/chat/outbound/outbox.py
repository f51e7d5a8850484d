"""Posts each thread's log to its chat, in order and once. The agent never waits for it."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import structlog

from core.chat.outbound.files import Files
from core.chat.outbound.live import LiveOutput
from core.chat.outbound.poster import Poster, refusal_logged
from core.errors import ChatUnavailableError
from core.events import (
    ActionEnded,
    ActionStarted,
    Answered,
    ApprovalDecided,
    ApprovalRequested,
    Ending,
    Event,
    ExportRequested,
    Failed,
    FileReceived,
    FolderGone,
    Message,
    NotesChanged,
    Notice,
    Stopped,
    TaskStarted,
)
from core.ports.chat import Chat
from core.ports.posts import TOKEN_ADVICE, Answer, Card, Code, File, Note, Post, Progress, Step
from core.ports.sandbox import Sandbox
from core.reports.spending import spend_in_words
from core.store.deliveries import Deliveries, Slot
from core.text.escapes import strip_escapes
from core.text.masking.content import masked
from core.values import Spend, Thread

logger = structlog.get_logger()

_LONGEST_PAUSE_SECONDS = 30
_EDIT_SECONDS = 2
_BACKLOG = 3  # With more steps than this waiting, what is urgent goes before them.
_OUTCOMES: dict[str, Progress] = {"answered": "done", "failed": "failed", "stopped": "stopped"}


class Outbox:
    def __init__(self, chat: Chat, deliveries: Deliveries, sandboxes: Callable[[str], Sandbox]) -> None:
        self._chat, self._deliveries = chat, deliveries
        self._poster, self._live = Poster(chat, deliveries), LiveOutput(chat, deliveries, sandboxes)
        self._files = Files(chat, self._poster, deliveries, sandboxes)
        self._edits_wait_until = 0.0  # Slack limits edits for a whole workspace.
        self._masker = deliveries.database.masker

    async def deliver(self, thread: Thread) -> float | None:
        """Returns the seconds after which a running step's message may want refreshing."""
        pause = 0.5
        while events := await self._pending(thread):
            try:
                if await self._deliver(thread, events):
                    return self._live.postpone(thread)
                return max(self._edits_wait_until - time.monotonic(), 0)
            except ChatUnavailableError as error:
                logger.warning("chat unavailable", channel=thread.channel, cause=str(error))
                await asyncio.sleep(error.retry_after or pause)
                pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
        return await self._live.refresh(thread)

    async def _pending(self, thread: Thread) -> list[Event]:
        await asyncio.sleep(self._poster.seconds_to_wait(thread))
        return [masked(event, self._masker.hide) for event in await self._deliveries.pending(thread)]

    async def _deliver(self, thread: Thread, events: list[Event]) -> bool:
        """False if an edit had to be put off. The events from there on then come again, and post nothing twice."""
        if sum(isinstance(event, ActionStarted) for event in events) > _BACKLOG:
            for urgent in (event for event in events if isinstance(event, Stopped | ApprovalRequested)):
                await self._post_all(thread, urgent)
        # A step that has ended by its turn goes out whole, and needs no edit.
        results = {event.action: event for event in events if isinstance(event, ActionEnded)}
        whole: set[int] = set()
        delivered, is_complete = 0, True
        try:
            for event in events:
                if isinstance(event, ActionStarted) and not event.continues:
                    step = Step(event, results.get(event.seq))
                    if (await self._poster.post(Slot(thread, event.seq), step))[1] and step.result:
                        whole.add(step.result.seq)
                elif isinstance(event, ActionEnded | ApprovalDecided) and event.seq not in whole:
                    is_complete &= await self._conclude(thread, event)
                await self._post_all(thread, event)
                await self._mark_question(thread, event)
                delivered = event.seq if is_complete else delivered
        finally:
            if delivered:
                await self._deliveries.advance(thread, delivered)
        return is_complete

    async def _conclude(self, thread: Thread, end: ActionEnded | ApprovalDecided) -> bool:
        """Edits a step's or a card's message to show how it ended. No new message waits long for that."""
        start = Slot(thread, end.action if isinstance(end, ActionEnded) else end.approval)
        stored, ref = await self._deliveries.posted(start)
        post: Post
        match masked(stored, self._masker.hide), end:
            case ActionStarted() as action, ActionEnded() as result:
                post = Step(action, result)
                if action.continues:
                    _, ref = await self._deliveries.posted(Slot(thread, action.continues))
            case ApprovalRequested() as request, ApprovalDecided() as decision:
                post = Card(request, decision)
        if ref:
            if time.monotonic() < self._edits_wait_until:
                return False
            try:
                with refusal_logged(thread):
                    await asyncio.wait_for(self._chat.edit(thread, ref, post), _EDIT_SECONDS)
                    return True
            except (ChatUnavailableError, TimeoutError) as error:
                self._edits_wait_until = time.monotonic() + (getattr(error, "retry_after", None) or _EDIT_SECONDS)
                return False
        await self._poster.post(Slot(thread, end.seq), post)  # Its message is gone, or can't be edited.
        return True

    async def _mark_question(self, thread: Thread, event: Event) -> None:
        with refusal_logged(thread):
            if isinstance(event, TaskStarted):
                with suppress(ChatUnavailableError, TimeoutError):  # Not worth holding up the steps for.
                    await asyncio.wait_for(self._chat.show_progress(thread, event.question, "working"), 2)
            elif isinstance(event, Ending) and event.question:
                await self._chat.show_progress(thread, event.question, _OUTCOMES[event.type])

    async def _post_all(self, thread: Thread, event: Event) -> None:
        if isinstance(event, ApprovalRequested):
            await self._post_card(Slot(thread, event.seq), Card(event))
        elif isinstance(event, ActionEnded):
            await self._files.post_for(thread, event)
        elif isinstance(event, ExportRequested):
            await self._files.post_export(thread, event)
        for part, post in enumerate(self._words(event)):
            await self._poster.post(Slot(thread, event.seq, part), post)

    def _words(self, event: Event) -> list[Post]:
        match event:
            case Answered():
                return self._answer("Answer", event.text, event.spend)
            case Failed():
                return [
                    *self._answer("So far", event.so_far, event.spend),
                    *([Note("failed", event.text)] if event.text else []),
                ]
            case Stopped() if event.text:
                return [Note("stopped", event.text)]
            case Message(had_token=True):
                problem = (
                    f"{event.author.name}, your message held a token or key. I did not keep it, and go on without it."
                )
                return [Note("failed", f"{problem} {TOKEN_ADVICE}")]
            case FolderGone():
                return [Note("failed", event.text)]
            case Notice() | NotesChanged():
                return [Note("info", event.text)]
            case FileReceived(problem=str() as problem):
                return [Note("failed", f"I could not take {event.name}: {problem}")]
        return []

    def _answer(self, title: str, markdown: str, spend: Spend | None) -> list[Post]:
        footer = spend_in_words(spend) if spend else None
        return self._chat.lay_out(Answer(strip_escapes(markdown), title, footer)) if markdown else []

    async def _post_card(self, slot: Slot, card: Card) -> None:
        """What the card can't show exactly goes before it, whole: as a file, or else in pieces."""
        if card.in_full != card.command or not self._chat.shows_exactly(card.command):
            attached, _ = await self._poster.post(replace(slot, part=1), File("command.txt", card.in_full.encode()))
            for part, piece in enumerate([] if attached else self._chat.lay_out(Code(card.in_full)), 2):
                await self._poster.post(replace(slot, part=part), piece)
        if ref := (await self._poster.post(slot, card))[0]:
            with refusal_logged(slot.thread):
                await self._chat.offer_choices(slot.thread, ref)
