"""Decides what a chat message means, and logs it. When a method returns, the message may be acknowledged."""

import asyncio
from collections import deque
from functools import partial
from weakref import WeakValueDictionary

import structlog

from core.chat.inbound.access import Access
from core.chat.inbound.commands import HELP, Commands, command_in
from core.chat.inbound.flood import Flood
from core.chat.inbound.incoming import Incoming
from core.chat.inbound.privacy import Privacy
from core.chat.inbound.unstored import Unstored
from core.errors import ChatError
from core.events import Event, Message, Notice
from core.ports.chat import Chat
from core.ports.dispatcher import Dispatcher
from core.settings.channels import Channels
from core.store.arrivals import Arrivals
from core.store.audiences import Audiences
from core.store.database import urgently
from core.text.cutting import clip
from core.values import Person, Quote, Thread

logger = structlog.get_logger()

_EARLIER_MESSAGES = 40
_EARLIER_CHARACTERS = 2000  # For each of them.
_TOO_MANY = (
    "Sorry, {name}: that is more than {most} messages in a minute (messages_per_minute), so I am dropping this one "
    "and any more for now. !stop and approvals still work."
)


class Inbox:
    def __init__(
        self,
        chat: Chat,
        arrivals: Arrivals,
        access: Access,
        dispatcher: Dispatcher,
        commands: Commands,
        channels: Channels,
        unstored: Unstored,
    ) -> None:
        self._unstored = unstored
        self._channels, self._flood = channels, Flood()
        self._privacy = Privacy(Audiences(arrivals.database, channels), access, channels)
        self._chat, self._arrivals, self._access = chat, arrivals, access
        self._dispatcher, self._commands = dispatcher, commands
        self._queues: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._passed_over: deque[Incoming] = deque(maxlen=500)  # A reply can overtake the mention before it.

    async def receive(self, incoming: Incoming) -> None:
        with urgently():  # Not only stops: Slack waits three seconds, and a 🛑 must find its message stored.
            is_stop = command_in(incoming.text) == "stop"
            await self._unstored.receive(incoming, partial(self._receive, incoming), is_stop=is_stop)

    async def _receive(self, incoming: Incoming) -> None:
        if incoming.to == "someone else":
            if incoming.in_thread:  # Or an edit could make it look like a missed one.
                await self._arrivals.refuse(incoming)
            return
        command = command_in(incoming.text)
        if command == "stop":  # Waits for nothing. If it overtakes its message, their times will tell.
            await self._stop(incoming)
            return
        async with self._queues.setdefault((incoming.channel, incoming.thread), asyncio.Lock()):
            if thread := await self._accept(incoming, command):
                try:
                    for reply in [reply for reply in self._passed_over if reply.follows(incoming)]:
                        await self._accept(reply, None)
                finally:
                    self._dispatcher.wake(thread)

    async def _accept(self, incoming: Incoming, command: str | None) -> Thread | None:
        joined = incoming.in_thread and await self._arrivals.has_joined(incoming.channel, incoming.thread)
        if not (command or incoming.to or (joined and (incoming.text or incoming.files))):
            if incoming.in_thread and not joined:
                self._passed_over.append(incoming)
            return None
        author = None
        if member := await self._access.user(incoming, incoming.user):
            author = member.person
            await self._privacy.take_in(incoming, member)
        most = self._channels[incoming.channel].messages_per_minute
        if author and (self._chat.platform == "console" or self._flood.lets_in(incoming.user, incoming.ref, most)):
            return await self._arrivals.accept(incoming, await self._event(incoming, command, author, joined))
        if author and self._flood.should_tell(incoming.user):
            return await self._arrivals.accept(incoming, Notice(text=_TOO_MANY.format(name=author.name, most=most)))
        await self._arrivals.refuse(incoming)
        return None

    async def _stop(self, incoming: Incoming) -> None:
        if person := await self._access.stopper(incoming, incoming.user):
            for thread in await self._arrivals.accept_stop(incoming, person):
                self._dispatcher.interrupt(thread)
        else:
            await self._arrivals.refuse(incoming)

    async def _event(self, incoming: Incoming, command: str | None, author: Person, joined: bool) -> Event:
        if command:
            return await self._commands.event_for(incoming, incoming.text, author)
        earlier = await self._earlier(incoming) if incoming.in_thread and not joined else ()
        if not (incoming.text or incoming.files or earlier):
            return Notice(text=HELP)
        return Message(
            ref=incoming.ref, author=author, text=incoming.text or "(no words)", earlier=earlier, files=incoming.files
        )

    async def _earlier(self, incoming: Incoming) -> tuple[Quote, ...]:
        try:
            quotes = await self._chat.earlier_messages(incoming.channel, incoming.thread, before=incoming.ref)
        except ChatError as error:
            logger.warning("thread not read", channel=incoming.channel, cause=str(error))
            return (Quote(author="shellhand", text=f"The earlier messages could not be read: {error}"),)
        quotes = [quote for quote in quotes if not command_in(quote.text)]
        if (extra := len(quotes) - _EARLIER_MESSAGES) > 0:
            quotes[1 : 1 + extra] = [Quote(author="shellhand", text=f"({extra} messages left out)")]
        return tuple(Quote(author=quote.author, text=clip(quote.text, _EARLIER_CHARACTERS)) for quote in quotes)
