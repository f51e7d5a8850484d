"""What follows when people edit or delete a message."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from core.chat.inbound.access import Access
from core.chat.inbound.incoming import Envelope
from core.chat.inbound.intake import Intake, joined_thread
from core.events import Message, QuoteChanged
from core.ports.chat import Chat
from core.ports.dispatcher import Dispatcher
from core.settings.channels import Channels
from core.store.inbox import REFUSED
from core.store.transaction import Transaction
from core.thread.log import ThreadLogs
from core.thread.state import ThreadState
from core.values import Quote, Thread

_MAX_QUOTE_CHANGES = 10  # A monitoring bot may update its message every few seconds.


@dataclass(frozen=True)
class Edit:
    channel: str
    thread: str
    ref: str
    version: str | None  # It differs for each edit by the author. A change by the platform, as for a preview, has none.
    read: Callable[[], Awaitable[Quote]]  # This may cost requests, and most edits are no concern of the bot's.


class Changes:
    def __init__(self, chat: Chat, logs: ThreadLogs, channels: Channels, dispatcher: Dispatcher) -> None:
        self._logs = logs
        self._database = logs.database
        self._dispatcher = dispatcher
        self._intake = Intake(logs)
        self._access = Access(chat, logs, dispatcher, channels)

    async def note_edit(self, edit: Edit) -> None:
        """A running task hears at once of an edit to what it has read. Any other comes with the next request."""
        thread = await self._database.run(partial(_thread_concerned_by, edit=edit))
        if not thread:
            return
        state = (await self._logs.open(thread)).state
        envelope = Envelope(edit.channel, edit.thread, f"{edit.ref}/edit/{edit.version}", sent_at=0)
        is_running = bool(state.task or state.unread)
        event = await self._event_for(edit, envelope, state) if edit.version and is_running else None
        if not event:
            await self._database.run(partial(_keep_for_next_request, thread=thread, ref=edit.ref))
        elif await self._intake.accept(envelope, event):
            self._dispatcher.wake(thread)

    async def note_deletion(self, channel: str, ref: str) -> None:
        thread = await self._database.run(lambda db: db.threads.by_message(channel, ref))
        if not thread:
            return
        state = (await self._logs.open(thread)).state
        question = state.task.question if state.task else next(iter(state.unread), None)
        if not question or question.ref != ref:
            return
        envelope = Envelope(channel, thread.ref, f"{ref}/deleted", sent_at=0)
        only = thread if thread.parent_id else None
        for stopped in await self._intake.accept_stop(envelope, question.author, only, is_deletion=True):
            self._dispatcher.interrupt(stopped)

    async def _event_for(self, edit: Edit, envelope: Envelope, state: ThreadState) -> Message | QuoteChanged | None:
        messages = [event for event in state.events if isinstance(event, Message)]
        original = next((message for message in messages if message.ref == edit.ref), None)
        if original and not original.origin:
            if not await self._access.user(envelope, original.author.id):
                return None
            text = (await edit.read()).text or "(no words)"
            return Message(ref=edit.ref, author=original.author, text=text, edits=True)
        was_read = original or any(quote.ref == edit.ref for message in messages for quote in message.earlier)
        since_start = state.events[state.task.id.seq :] if state.task else []
        if was_read and sum(isinstance(event, QuoteChanged) for event in since_start) < _MAX_QUOTE_CHANGES:
            return QuoteChanged(quote=await edit.read())
        return None


def _thread_concerned_by(db: Transaction, edit: Edit) -> Thread | None:
    entry = db.inbox.find(edit.channel, edit.ref)
    if entry and entry.seq == REFUSED:
        return None
    return joined_thread(db, edit.channel, edit.thread)


def _keep_for_next_request(db: Transaction, thread: Thread, ref: str) -> None:
    db.lock(thread.channel)
    db.overheard.add(thread, ref, sent_at=None)
