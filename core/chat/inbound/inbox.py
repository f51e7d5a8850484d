"""Decides what a chat message means, and logs it. Once `receive` returns, the message may be acknowledged."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from weakref import WeakValueDictionary

from core.chat.inbound import background, fresh_start
from core.chat.inbound.access import Access
from core.chat.inbound.commands import HELP, STOP, argument_in, command_in, command_meant, correction_of, handle_command
from core.chat.inbound.flood import FloodLimit
from core.chat.inbound.incoming import BotPost, Incoming
from core.chat.inbound.intake import Intake, joined_thread
from core.chat.inbound.previews import Previews
from core.chat.inbound.privacy import Privacy
from core.chat.inbound.request import CommandRequest
from core.chat.inbound.unstored import Unstored
from core.events import Event, Message, Notice
from core.ports.chat import Chat, Member
from core.ports.dispatcher import Dispatcher
from core.ports.sandbox import Sandbox
from core.settings.channels import Channels
from core.standing.alerts import Alert, Place
from core.standing.triggers import Outcome, Triggers
from core.store.database import urgently
from core.store.transaction import Transaction
from core.text.masking.content import masked
from core.thread.log import ThreadLogs
from core.values import CONSOLE, Person, Quote, Thread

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
        previews: Previews,
        sandboxes: Callable[[str], Sandbox],
        model_name: str,
    ) -> None:
        self._chat = chat
        self._logs = logs
        self._database = logs.database
        self._channels = channels
        self._dispatcher = dispatcher
        self._unstored = unstored
        self._previews = previews
        self._intake = Intake(logs)
        self._access = Access(chat, logs, dispatcher, channels)
        self._privacy = Privacy(logs.database, self._access, channels)
        self._triggers = Triggers(logs, channels)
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

    async def _receive(self, message: Incoming) -> None:
        if message.bot and not message.in_thread:
            await self._offer_to_triggers(message, message.bot)
            return
        command = None if message.to == "someone else" else command_in(message.text)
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

    async def _offer_to_triggers(self, message: Incoming, post: BotPost) -> None:
        tables = self._triggers.of_bot(message.channel, post.ids)
        if not tables:
            return
        quote = masked(await post.read(), self._logs.masker.hide_tokens)
        alert = Alert(quote, key=f"{message.channel}/{message.ref}", place=Place(message.ref, message.sent_at))
        for label, table in tables.items():
            if await self._triggers.take(label, table, alert) is not Outcome.IGNORED:
                return

    async def _accept(self, message: Incoming, command: str | None) -> Thread | None:
        """Returns the thread to wake, if anything was logged."""
        joined = await self._joined_thread_of(message)
        has_joined = joined is not None
        if not (command or await self._is_for_the_bot(message, joined)):
            if has_joined:
                await self._intake.overhear(message)
            elif message.in_thread:
                self._passed_over.append(message)
            return None

        member = await self._access.user(message, message.user)
        if not member:
            await self._turn_away(message, is_request=bool(command or message.to))
            return None
        await self._privacy.note_audience(message, member)
        limit = self._channels[message.channel].messages_per_minute
        if self._chat.platform != CONSOLE and not self._flood_limit.allows(message.user, message.ref, limit):
            return await self._drop_as_flood(message, member.person, limit)

        if command:
            request = self._command_request(message, member.person, argument_in(message.text))
            return await self._intake.accept(message, await handle_command(command, request))
        if correction := correction_of(message.text):
            return await self._intake.accept(message, correction)
        return await self._accept_request(await self._previews.added_to(message), member, has_joined)

    async def _turn_away(self, message: Incoming, is_request: bool) -> None:
        """A guest's remark is background. What is refused by `users`, or asks the bot for something, is not."""
        if is_request or await self._chat.member(message.channel, message.user):
            await self._intake.refuse(message)
        else:
            await self._intake.overhear(message)

    async def _joined_thread_of(self, message: Incoming) -> Thread | None:
        if not message.in_thread:
            return None
        return await self._database.run(lambda db: joined_thread(db, message.channel, message.thread))

    async def _is_for_the_bot(self, message: Incoming, joined: Thread | None) -> bool:
        if message.to:
            return message.to == "bot"
        if joined and not (await self._logs.open(joined)).state.is_muted:
            return bool(message.text or message.files or message.quotes)
        # Other bots have commands too, so elsewhere a near miss counts only if it may be meant to stop a task.
        if command_meant(message.text) == STOP:
            return bool(await self._database.run(lambda db: db.threads.busy(message.channel)))
        return False

    async def _accept_request(self, message: Incoming, author: Member, has_joined: bool) -> Thread | None:
        if message.is_threadless and await self._database.run(
            partial(fresh_start.close_after_silence, envelope=message)
        ):
            await self._intake.accept(replace(message, ref=f"{message.ref}/fresh"), fresh_start.AFTER_SILENCE)
        overheard = await self._database.run(partial(_overheard_before, message=message)) if has_joined else {}
        earlier = []
        if overheard:
            earlier = await background.earlier_messages(self._chat, message, only=overheard)
        elif message.in_thread and not has_joined and not message.is_threadless:
            earlier = await background.earlier_messages(self._chat, message)
        return await self._intake.accept(message, _as_event(message, author, earlier), brings=overheard)

    async def _drop_as_flood(self, message: Incoming, author: Person, limit: int) -> Thread | None:
        if self._flood_limit.should_warn(message.user):
            return await self._intake.accept(message, Notice(text=_TOO_MANY.format(name=author.name, limit=limit)))
        await self._intake.drop(message)
        return None

    async def _stop(self, message: Incoming) -> None:
        person = await self._access.stopper(message, message.user)
        if not person:
            await self._intake.refuse(message)
            return
        for thread in await self._intake.accept_stop(message, person):
            self._dispatcher.interrupt(thread)


def _as_event(message: Incoming, author: Member, earlier: list[Quote]) -> Event:
    if not (message.text or message.files or message.quotes or earlier):
        return Notice(text=HELP)
    quoted = background.with_files_to_fetch([*earlier, *message.quotes], fetched=message.files)
    return Message(
        ref=message.ref,
        author=author.person,
        timezone=author.timezone,
        text=message.text or "(no words)",
        earlier=tuple(quoted[: len(earlier)]),
        quotes=tuple(quoted[len(earlier) :]),
        files=message.files,
    )


def _overheard_before(db: Transaction, message: Incoming) -> dict[str, bool]:
    thread = db.threads.find(message.channel, message.thread)
    return db.overheard.before(thread, message.sent_at) if thread else {}
