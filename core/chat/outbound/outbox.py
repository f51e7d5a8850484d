"""Posts each thread's log to its chat, once, and in order except that urgent posts pass a backlog of steps."""

import asyncio
from collections.abc import Callable

from cachetools import LRUCache

from core.chat.outbound import live
from core.chat.outbound.beginnings import post_beginning, seconds_until_worth_posting
from core.chat.outbound.edits import Editor, Outcome
from core.chat.outbound.errands import Errands
from core.chat.outbound.files import FilePoster
from core.chat.outbound.gaps import Gaps
from core.chat.outbound.links import LinkSender
from core.chat.outbound.poster import Poster, waiting_out
from core.chat.outbound.presenter import Presenter
from core.chat.outbound.summaries import Summaries
from core.errors import ChatUnavailableError
from core.events import ActionEnded, ActionStarted, ApprovalRequested, Asked, Event, Folded, LinkRequested, Stopped
from core.ports.chat import Chat
from core.ports.sandbox import Sandbox
from core.settings.browser_addresses import BrowserAddresses
from core.settings.channels import Channels
from core.store.transaction import Transaction
from core.thread.log import ThreadLogs
from core.thread.state import ThreadState
from core.values import Thread

_EDIT_SECONDS = 2  # No new message waits longer than this for an edit.
_MAX_BACKLOG = 3  # With more steps than this waiting, stops, cards, questions and links go before them.
_LAST_EMOJI_SECONDS = 0.25  # If a task's last emoji is this quick, the thread is finished with no second visit.
_MAX_THREADS_AHEAD = 10_000


class Outbox:
    def __init__(
        self,
        chat: Chat,
        logs: ThreadLogs,
        channels: Channels,
        sandboxes: Callable[[str], Sandbox],
        addresses: BrowserAddresses | None,
    ) -> None:
        self._logs = logs
        self._poster = Poster(chat, logs.database)
        self._errands = Errands()
        gaps = Gaps(self._poster, logs.masker)
        editor = Editor(chat, self._poster, self._errands, gaps, _EDIT_SECONDS)
        files = FilePoster(chat, self._poster, logs, sandboxes)
        summaries = Summaries(chat, self._poster, self._errands, logs.masker)
        links = LinkSender(chat, self._poster, logs.database, channels, addresses)
        self._presenter = Presenter(
            chat, logs.masker, self._poster, editor, files, self._errands, gaps, summaries, links
        )
        self._live = live.LiveOutput(chat, self._poster, logs.masker, sandboxes)
        # While an errand is open, a thread's messages run ahead of what the database calls delivered, up to this seq.
        # To forget that costs a few needless edits, since the poster repeats no message.
        self._posted_seqs: LRUCache[Thread, int] = LRUCache(_MAX_THREADS_AHEAD)
        logs.database.on_failure.append(self._posted_seqs.clear)  # It may come back without its last events.

    async def deliver(self, thread: Thread) -> float | None:
        """Returns the seconds after which the thread wants another visit, as for a running step's latest output."""
        return await waiting_out(ChatUnavailableError)(self._deliver, thread)

    async def close(self) -> None:
        await self._errands.close()

    async def _deliver(self, thread: Thread) -> float | None:
        await asyncio.sleep(self._poster.seconds_to_wait(thread))
        if thread.is_unposted:
            posted = await self._begin(thread)
            if not isinstance(posted, Thread):
                return posted
            thread = posted
        delivered_seq = await self._logs.database.run(lambda db: db.threads.delivered_seq(thread))
        state = (await self._logs.open(thread)).state
        posted_seq = max(delivered_seq, self._posted_seqs.get(thread, 0))
        pending = state.events[posted_seq:]
        try:
            await self._post(state, pending)
            if pending and not state.task:
                await self._errands.wait(thread, _LAST_EMOJI_SECONDS)
        finally:
            await self._save_progress(state, delivered_seq)
        if pending:
            return self._live.postpone(thread)
        wake_in = await self._live.refresh(state)
        return live.EVERY_SECONDS if wake_in is None and thread in self._posted_seqs else wake_in

    async def _begin(self, thread: Thread) -> Thread | float | None:
        """Returns the thread once it has a ref, and until then when to look again."""
        database = self._logs.database
        thread = await self._as_stored(thread)
        if not thread.is_unposted:
            return thread
        state = (await self._logs.open(thread.main)).state
        seq = state.seq
        seconds = seconds_until_worth_posting(state)
        if seconds == 0 and await post_beginning(self._logs, self._poster, state):
            return await self._as_stored(thread)
        if not state.task and not state.unread:  # It has stayed silent, or can't be posted.
            await database.run(lambda db: db.threads.mark_delivered(thread.main, seq))
        return seconds or None

    async def _as_stored(self, thread: Thread) -> Thread:
        stored = await self._logs.database.run(lambda db: db.threads.by_id(thread.id))
        return stored or thread

    async def _post(self, state: ThreadState, events: list[Event]) -> None:
        for event in _jump_the_queue(events):
            await self._presenter.announce(state, event)
        results = {event.action: event for event in events if isinstance(event, ActionEnded)}
        last_folded = next((event for event in reversed(events) if isinstance(event, Folded)), None)
        shown_already: set[int] = set()  # A step that has ended by its turn goes out whole, and needs no edit.
        for event in events:
            if isinstance(event, ActionStarted) and not (event.continues or event.summary):
                result = results.get(event.seq)
                is_current = await self._presenter.post_step(state.thread, event, result)
                if result and is_current:
                    shown_already.add(result.seq)
            elif isinstance(event, Outcome) and event.seq not in shown_already:
                await self._presenter.show_outcome(state, event)
            elif isinstance(event, Folded) and event is last_folded:
                await self._presenter.show_folded(state, event)
            await self._presenter.announce(state, event)
            self._presenter.mark_question(state, event)
            self._posted_seqs[state.thread] = event.seq

    async def _save_progress(self, state: ThreadState, delivered_seq: int) -> None:
        thread = state.thread
        posted_seq = self._posted_seqs.get(thread, 0)
        done_seq = min([posted_seq, *(seq - 1 for seq in self._errands.waiting_seqs(thread))])
        is_finished = done_seq == state.seq and not state.task

        def save(db: Transaction) -> None:
            db.threads.mark_delivered(thread, done_seq)
            if is_finished:
                db.posts.delete_unsent(thread)

        if done_seq > delivered_seq:
            await self._logs.database.run(save)
        if posted_seq <= max(done_seq, delivered_seq):
            self._posted_seqs.pop(thread, None)


def _jump_the_queue(events: list[Event]) -> list[Event]:
    """Returns the events that should not wait behind a backlog of steps."""
    if sum(isinstance(event, ActionStarted) for event in events) <= _MAX_BACKLOG:
        return []
    return [event for event in events if isinstance(event, Stopped | ApprovalRequested | Asked | LinkRequested)]
