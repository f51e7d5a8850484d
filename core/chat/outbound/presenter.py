"""Turns one event into its messages, edits and emoji."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from core.chat.outbound.announcements import announcements_of
from core.chat.outbound.answers import lay_out_answer
from core.chat.outbound.edits import Editor, Outcome
from core.chat.outbound.errands import Errands
from core.chat.outbound.files import FilePoster
from core.chat.outbound.gaps import Gaps
from core.chat.outbound.links import LinkSender
from core.chat.outbound.poster import Posted, Poster
from core.chat.outbound.summaries import Summaries
from core.errors import ChatUnavailableError
from core.events import (
    ActionEnded,
    ActionStarted,
    ApprovalDecided,
    ApprovalRequested,
    Asked,
    Ending,
    Event,
    ExportRequested,
    Folded,
    LinkRequested,
    Message,
    QuestionClosed,
    TaskStarted,
)
from core.ports.chat import Chat, Meaning
from core.ports.posts import Answer, Code, File, Note, Post, Progress, Step
from core.reports.looks import card_for, note_for, note_for_folded, step_for
from core.store.posts import PostId
from core.text.masking.content import masked
from core.text.masking.masker import Masker
from core.thread.state import ThreadState
from core.values import STANDING_PREFIX, SharedFile, Thread

_LONG_OUTPUT = 100_000  # Masking more characters than this would hold up other threads.
_PROGRESS: dict[str, Progress] = {"answered": "done", "failed": "failed", "stopped": "stopped"}


@dataclass(frozen=True)
class Presenter:
    chat: Chat
    masker: Masker
    poster: Poster
    editor: Editor
    files: FilePoster
    errands: Errands
    gaps: Gaps
    summaries: Summaries
    links: LinkSender

    async def post_step(self, thread: Thread, action: ActionStarted, result: ActionEnded | None) -> bool:
        """Returns whether the message shows just this, and not an earlier try's version of it."""

        async def post() -> Posted:
            return await self.poster.post(PostId(thread, action.seq), await self._step(action, result))

        posted = await self.gaps.guard(thread, action, post)
        return posted is not None and posted.is_current

    async def show_outcome(self, state: ThreadState, outcome: Outcome) -> None:
        await self.gaps.guard(state.thread, outcome, partial(self._show_outcome, state, outcome))

    async def announce(self, state: ThreadState, event: Event) -> None:
        """Posts whatever else the event leads to, such as a card, a file or an answer."""
        await self.gaps.guard(state.thread, event, partial(self._announce, state, event))

    async def show_folded(self, state: ThreadState, latest: Folded) -> None:
        """One message tells of all the alerts that have joined the thread."""
        folded = [event for event in state.events[: latest.seq] if isinstance(event, Folded)]
        note = note_for_folded(folded)
        note = replace(note, text=self.masker.hide(note.text))
        # If people have deleted the first one's message, a later one has replaced it.
        message = await self.poster.latest_posted(state.thread, [event.seq for event in folded])
        message = message or PostId(state.thread, folded[0].seq)
        if not (await self.poster.post(message, note)).is_current:
            await self.editor.show(message, latest, note)

    def mark_question(self, state: ThreadState, event: Event) -> None:
        thread = state.thread
        if isinstance(event, Message) and _came_during_a_step(event, state):  # Its sender sees that it was heard.
            self.errands.start(
                thread, f"emoji on {event.ref}", event.seq, partial(self._mark_as_working, thread, event.ref)
            )
            return
        if isinstance(event, TaskStarted):
            request = partial(self._mark_as_working, thread, _shown_as(event.question, thread))
        elif isinstance(event, Ending) and event.question:
            request = partial(self.chat.show_progress, thread, _shown_as(event.question, thread), _PROGRESS[event.type])
        else:
            return
        self.errands.start(thread, f"emoji on {event.question}", event.seq, request)

    async def _mark_as_working(self, thread: Thread, ref: str) -> None:
        with suppress(ChatUnavailableError):  # To wait for another try could keep the last emoji waiting too.
            await self.chat.show_progress(thread, ref, "working")

    async def _step(self, action: ActionStarted, result: ActionEnded | None) -> Step:
        hide = self.masker.hide
        if result and len(result.output) > _LONG_OUTPUT:
            result = await asyncio.to_thread(masked, result, hide)
        elif result:
            result = masked(result, hide)
        return step_for(masked(action, hide), result)

    async def _show_outcome(self, state: ThreadState, outcome: Outcome) -> None:
        post: Post
        if isinstance(outcome, ApprovalDecided):
            request = state.approvals[outcome.approval].request
            seq = request.seq
            post = card_for(masked(request, self.masker.hide), outcome)
        elif isinstance(outcome, QuestionClosed):
            seq = outcome.question
            asked = state.events[seq - 1]
            assert isinstance(asked, Asked)
            post = note_for(masked(asked, self.masker.hide), masked(outcome, self.masker.hide))
        else:
            action = state.start_of(outcome)
            if action.summary:
                return
            seq = action.continues or action.seq
            post = await self._step(action, outcome)
        await self.editor.show(PostId(state.thread, seq), outcome, post)

    async def _announce(self, state: ThreadState, event: Event) -> None:
        thread = state.thread
        await self.summaries.show(state, event)
        match event:
            case ApprovalRequested():
                await self._post_card(thread, event)
            case Asked():
                note = note_for(masked(event, self.masker.hide), None)
                await self._post_with_choices(thread, event, note, range(1, len(event.options) + 1))
            case ActionEnded():
                await self.files.post_for_step(state, event)
            case ExportRequested():
                await self.files.post_export(thread, event)
            case LinkRequested():
                await self.links.send(thread, event)
        for part, piece in enumerate(await self._pieces_of(event, thread)):
            post_id = PostId(thread, event.seq, part)
            if isinstance(piece, SharedFile):
                await self.files.post_shared(post_id, piece)
            elif isinstance(piece, File):
                await self.files.post_from_log(post_id, piece)
            else:
                posted = await self.poster.post(post_id, piece)
                if not posted.ref and not isinstance(piece, Note):
                    await self.gaps.explain_refusal(thread, event)

    async def _pieces_of(self, event: Event, thread: Thread) -> list[Post | SharedFile]:
        pieces: list[Post | SharedFile] = []
        for announcement in announcements_of(event, thread):
            match announcement:
                case Answer():
                    pieces += await asyncio.to_thread(lay_out_answer, announcement, self.chat, self.masker)
                case Note():
                    pieces.append(replace(announcement, text=self.masker.hide(announcement.text)))
                case SharedFile() | Step():  # A job's end was masked before it was stored.
                    pieces.append(announcement)
        return pieces

    async def _post_card(self, thread: Thread, request: ApprovalRequested) -> None:
        post_id = PostId(thread, request.seq)
        card = card_for(masked(request, self.masker.hide), None)
        if card.in_full != card.command or not self.chat.shows_exactly(card.command):
            await self._post_in_full(post_id, card.in_full)
        choices: list[Meaning] = ["approve", "deny", "repeat"] if request.kinds else ["approve", "deny"]
        await self._post_with_choices(thread, request, card, choices)

    async def _post_with_choices(self, thread: Thread, event: Event, post: Post, choices: Sequence[Meaning]) -> None:
        posted = await self.poster.post(PostId(thread, event.seq), post)
        if posted.ref:
            offer = partial(self.chat.offer_choices, thread, posted.ref, choices)
            self.errands.start(thread, f"emoji on {posted.ref}", event.seq, offer)
        else:
            await self.gaps.explain_refusal(thread, event)

    async def _post_in_full(self, card_id: PostId, text: str) -> None:
        """What a card can't show exactly goes before it, whole: as a file, or else in pieces."""
        attached = await self.poster.post(replace(card_id, part=1), File("command.txt", text.encode()))
        if not attached.ref:
            for part, piece in enumerate(self.chat.lay_out(Code(text)), 2):
                await self.poster.post(replace(card_id, part=part), piece)


def _shown_as(question: str, thread: Thread) -> str:
    """For a question that nobody has sent, the emoji go on the thread's first message."""
    return thread.ref if question.startswith(STANDING_PREFIX) else question


def _came_during_a_step(message: Message, state: ThreadState) -> bool:
    for seq in reversed(range(1, message.seq)):
        earlier = state.events[seq - 1]
        if isinstance(earlier, ActionStarted | ActionEnded | ApprovalRequested | Ending | TaskStarted):
            return isinstance(earlier, ActionStarted) and not message.edits
    return False
