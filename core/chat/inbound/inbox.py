"""Decides what a chat message means, and logs it. Once `receive` returns, the message may be acknowledged."""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial
from weakref import WeakValueDictionary

import structlog

from core.chat.inbound.access import Access
from core.chat.inbound.commands import HELP, STOP, argument_in, command_in, handle_command
from core.chat.inbound.flood import FloodLimit
from core.chat.inbound.incoming import Incoming
from core.chat.inbound.intake import Intake
from core.chat.inbound.privacy import Privacy
from core.chat.inbound.request import CommandRequest
from core.chat.inbound.unstored import Unstored
from core.errors import ChatError
from core.events import Event, Message, Notice
from core.ports.chat import Chat
from core.ports.dispatcher import Dispatcher
from core.ports.sandbox import Sandbox
from core.settings.channels import Channels
from core.store.database import urgently
from core.store.transaction import Transaction
from core.text.cutting import clip
from core.thread.log import ThreadLogs
from core.values import CONSOLE, Person, Quote, Thread

logger = structlog.get_logger()

_MAX_QUOTES = 40
_MAX_QUOTE_LENGTH = 2000
_TOO_MANY = (
    "Sorry, {name}: that is more than {limit} messages in a minute (messages_per_minute), so I am dropping this one "
    "and any more for now. !stop and approvals still work."
)


class Inbox:
    def __init__(
        self,
        chat: Chat,
        logs: ThreadLogs,
        channels: Channels,
        dispatcher: Dispatcher,
        unstored: Unstored,
        sandboxes: Callable[[str], Sandbox],
        model_name: str,
    ) -> None:
        self._chat = chat
        self._database = logs.database
        self._channels = channels
        self._dispatcher = dispatcher
        self._unstored = unstored
        self._intake = Intake(logs)
        self._access = Access(chat, logs, dispatcher, channels)
        self._privacy = Privacy(logs.database, self._access, channels)
        self._flood_limit = FloodLimit()
        self._command_request = partial(
            CommandRequest, logs=logs, channels=channels, sandboxes=sandboxes, model_name=model_name
        )
        self._thread_locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._passed_over: deque[Incoming] = deque(maxlen=500)  # A reply can overtake the mention before it.

    async def receive(self, message: Incoming) -> None:
        is_stop = command_in(message.text) == STOP
        # Every message is urgent: Slack wants its acknowledgement in three seconds, and a 🛑 needs its message stored.
        with urgently():
            await self._unstored.receive(message, partial(self._receive, message), is_stop=is_stop)

    async def note_edit(self, channel: str, thread: str, ref: str) -> None:
        """An edit starts nothing, but the next request in that thread brings the message as it is then."""

    async def _receive(self, message: Incoming) -> None:
        if message.to == "someone else":
            if message.in_thread:  # This is remembered, so that catching up won't take it if it is edited.
                await self._intake.refuse(message)
            return
        command = command_in(message.text)
        if command == STOP:  # A stop waits for no lock. If it comes before its question, the intake still applies it.
            await self._stop(message)
            return
        async with self._thread_locks.setdefault((message.channel, message.thread), asyncio.Lock()):
            thread = await self._accept(message, command)
            if not thread:
                return
            early_replies = [reply for reply in self._passed_over if reply.follows(message)]
            try:
                for reply in early_replies:
                    await self._accept(reply, command=None)
            finally:
                self._dispatcher.wake(thread)

    async def _accept(self, message: Incoming, command: str | None) -> Thread | None:
        """Returns the thread to wake, if anything was logged."""
        has_joined = message.in_thread and await self._database.run(partial(_has_joined, message=message))
        is_reply_to_bot = has_joined and bool(message.text or message.files)
        if not (command or message.to or is_reply_to_bot):
            if message.in_thread and not has_joined:
                self._passed_over.append(message)
            return None

        member = await self._access.user(message, message.user)
        if not member:
            await self._intake.refuse(message)
            return None
        await self._privacy.note_audience(message, member)
        limit = self._channels[message.channel].messages_per_minute
        if self._chat.platform != CONSOLE and not self._flood_limit.allows(message.user, message.ref, limit):
            return await self._drop_as_flood(message, member.person, limit)

        if command:
            request = self._command_request(message, member.person, argument_in(message.text))
            event = await handle_command(command, request)
        else:
            event = await self._as_event(message, member.person, has_joined)
        return await self._intake.accept(message, event)

    async def _drop_as_flood(self, message: Incoming, author: Person, limit: int) -> Thread | None:
        if self._flood_limit.should_warn(message.user):
            return await self._intake.accept(message, Notice(text=_TOO_MANY.format(name=author.name, limit=limit)))
        await self._intake.refuse(message)
        return None

    async def _stop(self, message: Incoming) -> None:
        person = await self._access.stopper(message, message.user)
        if not person:
            await self._intake.refuse(message)
            return
        for thread in await self._intake.accept_stop(message, person):
            self._dispatcher.interrupt(thread)

    async def _as_event(self, message: Incoming, author: Person, has_joined: bool) -> Event:
        earlier = await self._earlier_messages(message) if message.in_thread and not has_joined else ()
        if not (message.text or message.files or earlier):
            return Notice(text=HELP)
        text = message.text or "(no words)"
        return Message(
            ref=message.ref, author=author, text=text, earlier=earlier, quotes=message.quotes, files=message.files
        )

    async def _earlier_messages(self, message: Incoming) -> tuple[Quote, ...]:
        try:
            quotes = await self._chat.earlier_messages(message.channel, message.thread, before=message.ref)
        except ChatError as error:
            logger.warning("thread not read", channel=message.channel, cause=str(error))
            return (Quote(author="shellhand", text=f"The earlier messages could not be read: {error}"),)
        quotes = [quote for quote in quotes if not command_in(quote.text)]
        extra = len(quotes) - _MAX_QUOTES
        if extra > 0:  # The first message says what the thread is about, so it stays.
            quotes[1 : 1 + extra] = [Quote(author="shellhand", text=f"({extra} messages left out)")]
        return tuple(Quote(author=quote.author, text=clip(quote.text, _MAX_QUOTE_LENGTH)) for quote in quotes)


def _has_joined(db: Transaction, message: Incoming) -> bool:
    """Says whether the bot has been asked something in the message's thread."""
    thread = db.threads.find(message.channel, message.thread)
    return thread is not None and db.events.first_message_seq(thread) is not None
