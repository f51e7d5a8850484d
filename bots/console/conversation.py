"""One thread, owned by this process and ended with it."""

import asyncio
import os
import secrets
import signal
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bots.console.chat import THIS_CONSOLE
from bots.console.question import ask_yes_or_no
from core.chat.inbound.incoming import Incoming
from core.chat.inbound.reactions import Reaction
from core.desk import Desk
from core.events import (
    ApprovalDecided,
    ApprovalRequested,
    CommandReply,
    Ending,
    Event,
    Message,
    TaskStarted,
)
from core.ports.chat import Emoji
from core.store.deliveries import Slot
from core.values import Thread

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Conversation:
    def __init__(self, desk: Desk, thread: Thread) -> None:
        self._desk, self.thread = desk, thread
        self.outcome: Ending | CommandReply | None = None
        self._working: set[Thread] = set()
        self._open_cards: dict[Thread, Slot] = {}
        self._card_closed = asyncio.Event()
        self.signals: asyncio.Queue[signal.Signals] = asyncio.Queue()
        desk.database.listeners.append(self._follow)

    @property
    def is_working(self) -> bool:
        return bool(self._working)

    @property
    def open_card(self) -> Slot | None:
        """The latest, which is the last one printed."""
        return next(reversed(self._open_cards.values()), None)

    async def say(self, text: str) -> None:
        await _say(self._desk, self.thread, text)

    async def answer(self, line: str) -> None:
        """Only a clear yes approves. Anything longer than a no is the reason."""
        if not (card := self.open_card):
            return
        approves = line.lower() in ("y", "yes")
        if not approves and line.lower() not in ("", "n", "no") and not card.thread.parent:
            await self.say(line)
        emoji = Emoji(str(os.getuid()), "y" if approves else "n", "approve" if approves else "deny")
        await self._desk.until_posted(card.thread)
        reaction = Reaction(self.thread.channel, card.key, emoji, time.time_ns() // 1000)
        await self._desk.reactions.receive(reaction)

    async def finish(self) -> signal.Signals | None:
        """Waits until all is done and shown. A signal stops the task, and a second one stops the waiting."""
        if not (first := await self._idle_or_signal()):
            return None
        await self.say("!stop")
        await self._idle_or_signal()
        return first

    async def _idle_or_signal(self) -> signal.Signals | None:
        idle = asyncio.create_task(self._see_through())
        signalled = asyncio.create_task(self.signals.get())
        done, pending = await asyncio.wait([idle, signalled], return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
        return signalled.result() if signalled in done else None

    async def _see_through(self) -> None:
        await self._desk.until_idle(self.thread)
        while self.open_card:
            if (line := await ask_yes_or_no(unless=self._card_closed)) is not None:
                await self.answer(line)
            await self._desk.until_idle(self.thread)

    def _follow(self, thread: Thread, event: Event) -> None:
        if thread.main == self.thread:
            if isinstance(event, ApprovalRequested):
                self._open_cards[thread] = Slot(thread, event.seq)
                self._card_closed.clear()
            if isinstance(event, ApprovalDecided):
                del self._open_cards[thread]
                self._card_closed.set()
            if isinstance(event, Ending | CommandReply):
                self.outcome = event
            if isinstance(event, Message | TaskStarted):
                self._working.add(thread)
            if isinstance(event, Ending):
                self._working.discard(thread)


@asynccontextmanager
async def open_conversation(desk: Desk, channel: str) -> AsyncIterator[Conversation]:
    await _stop_abandoned(desk, channel)
    conversation = Conversation(desk, await desk.threads.get(channel, f"{THIS_CONSOLE}{secrets.token_hex(4)}"))
    loop = asyncio.get_running_loop()
    for number in _STOP_SIGNALS:
        loop.add_signal_handler(number, conversation.signals.put_nowait, number)
    try:
        yield conversation
    finally:
        for number in _STOP_SIGNALS:
            loop.remove_signal_handler(number)


async def _stop_abandoned(desk: Desk, channel: str) -> None:
    """A console that was killed leaves a task that nobody can stop, and that may hold the keyboard."""
    for thread in await desk.threads.busy(channel):
        if not _is_alive(int(thread.ref.partition("-")[0])):
            await _say(desk, thread, "!stop")
            await desk.until_idle(thread.main)


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


async def _say(desk: Desk, thread: Thread, text: str) -> None:
    now = time.time_ns()
    message = Incoming(thread.channel, thread.ref, f"{thread.ref}-{now}", now // 1000, str(os.getuid()), text, "bot")
    await desk.inbox.receive(message)
