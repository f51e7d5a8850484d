"""One thread, owned by this process and ended with it."""

import asyncio
import os
import secrets
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from signal import SIGHUP, SIGINT, SIGTERM, Signals

from bots.console.presence import Presence
from bots.console.question import ask_yes_or_no, read_typed_line
from bots.console.refs import own_ref_prefix
from core.chat.inbound.incoming import Incoming
from core.chat.inbound.reactions import Reaction
from core.desk import Desk
from core.events import (
    ApprovalDecided,
    ApprovalRequested,
    Asked,
    Ending,
    ExportRequested,
    JobEnded,
    Message,
    ModelChosen,
    NotesChanged,
    Notice,
    QuestionClosed,
    StepsChosen,
    TaskStarted,
)
from core.ports.chat import Emoji, Meaning
from core.store.posts import PostId
from core.thread.bus import Signal
from core.thread.waiting import wait_for_decision
from core.values import Attachment, Thread, ThreadKind

_STOP_SIGNALS = (SIGINT, SIGTERM, SIGHUP)
_ANSWERS: dict[str, Meaning] = {
    **dict.fromkeys(("y", "yes"), "approve"),
    **dict.fromkeys(("a", "always"), "repeat"),
    **dict.fromkeys(("", "n", "no"), "deny"),
}

# A chat command that starts no task leads to one of these.
CommandReply = Notice | NotesChanged | ModelChosen | StepsChosen | ExportRequested


class Conversation:
    def __init__(self, desk: Desk, thread: Thread, presence: Presence) -> None:
        self._desk = desk
        self._presence = presence
        self.thread = thread
        self.outcome: Ending | CommandReply | None = None
        self.signals: asyncio.Queue[Signals] = asyncio.Queue()
        self._working: set[Thread] = set()
        self._open_cards: list[PostId] = []
        self._holds_a_write = asyncio.Event()  # Such a card needs its answer while the step is still running.
        self._has_no_question = asyncio.Event()
        self._has_no_question.set()

    @property
    def is_working(self) -> bool:
        return bool(self._working)

    @property
    def has_open_question(self) -> bool:
        return not self._has_no_question.is_set()

    @property
    def open_card(self) -> PostId | None:
        """The open card that was printed last."""
        return self._open_cards[-1] if self._open_cards else None

    async def say(self, text: str, files: tuple[Attachment, ...] = ()) -> None:
        if not self.is_working:
            await _stop_abandoned(self._desk, self.thread.channel, self._presence)
        await _say(self._desk, self.thread, text, files)

    async def answer(self, line: str) -> None:
        """Only a clear yes approves. A question leaves the card open, and other words are the reason for a no."""
        card = self.open_card
        if not card:
            return
        meaning = _ANSWERS.get(line.lower())
        if not meaning and card.thread.kind is not ThreadKind.MANUAL:
            await self.say(line)
            if line.endswith("?"):
                return
        meaning = meaning or "deny"
        emoji = Emoji(str(os.getuid()), str(meaning), meaning)
        await self._desk.until_posted(card.thread)
        await self._desk.reactions.receive(Reaction(self.thread.channel, card.key, emoji, time.time_ns() // 1000))

    async def finish(self) -> Signals | None:
        """Waits until all is done and shown. A signal stops the task, and a second one stops the waiting."""
        first_signal = await self._until_idle_or_signalled()
        if first_signal:
            await self.say("!stop")
            await self._until_idle_or_signalled()
        return first_signal

    async def leave_jobs(self) -> None:
        """They go on, and `!ps` finds them. Otherwise the next console would stop them, as an abandoned task."""
        log = await self._desk.logs.open(self.thread)
        for job in list(log.state.jobs.values()):
            outcome = "was left running when its console closed"
            await log.append(JobEnded(number=job.number, command=job.action.input, ok=True, outcome=outcome))
            await self._desk.until_idle(self.thread)

    def keep_track(self, signal: Signal) -> None:
        event = signal.event
        match event:
            case ApprovalRequested():
                self._open_cards.append(PostId(signal.thread, event.seq))
                if event.held:
                    self._holds_a_write.set()
            case ApprovalDecided():
                self._open_cards.remove(PostId(signal.thread, event.approval))
                if self._open_cards:
                    self._holds_a_write.set()
            case Asked():
                self._has_no_question.clear()
            case QuestionClosed():
                self._has_no_question.set()
            case Message() | TaskStarted():
                self._working.add(signal.thread)
            case Ending():
                self._working.discard(signal.thread)
        if isinstance(event, Ending | CommandReply):
            self.outcome = event

    async def _until_idle_or_signalled(self) -> Signals | None:
        idle = asyncio.create_task(self._see_through())
        signalled = asyncio.create_task(self.signals.get())
        done, pending = await asyncio.wait([idle, signalled], return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
        if signalled in done:
            return signalled.result()
        idle.result()  # This raises if the wait failed.
        return None

    async def _until_idle_or_held(self) -> bool:
        """Returns whether the thread is idle."""
        idle = asyncio.create_task(self._desk.until_idle(self.thread))
        held = asyncio.create_task(self._holds_a_write.wait())
        try:
            done, _ = await asyncio.wait([idle, held], return_when=asyncio.FIRST_COMPLETED)
        finally:
            idle.cancel()
            held.cancel()
        self._holds_a_write.clear()
        return idle in done

    async def _see_through(self) -> None:
        """With no terminal, this leaves a question open for the next line of the input."""
        while True:
            is_idle = await self._until_idle_or_held()
            if card := self.open_card:
                await self._desk.until_posted(card.thread)
                decision = partial(wait_for_decision, self._desk.logs, self._desk.channels, card.thread, card.seq)
                line = await ask_yes_or_no(unless=decision)
                if line is not None:
                    await self.answer(line)
            elif not is_idle:
                continue
            elif self.has_open_question and sys.stdin.isatty():
                line = await read_typed_line("Your answer (nothing stops the task): ", self._has_no_question.wait)
                if line is not None:
                    await self.say(line or "!stop")
            else:
                return


@asynccontextmanager
async def open_conversation(desk: Desk, channel: str, home: Path) -> AsyncIterator[Conversation]:
    presence = Presence(home)
    await _stop_abandoned(desk, channel, presence)
    ref = own_ref_prefix() + secrets.token_hex(4)
    thread = await desk.logs.database.run(lambda db: db.threads.get_or_create(channel, ref))
    conversation = Conversation(desk, thread, presence)
    loop = asyncio.get_running_loop()
    for number in _STOP_SIGNALS:
        loop.add_signal_handler(number, conversation.signals.put_nowait, number)
    try:
        with presence.attending(thread), desk.logs.bus.follow(thread, conversation.keep_track):
            yield conversation
            await conversation.leave_jobs()
    finally:
        for number in _STOP_SIGNALS:
            loop.remove_signal_handler(number)


async def _stop_abandoned(desk: Desk, channel: str, presence: Presence) -> None:
    """A console that was killed leaves a task that nobody can stop, and that may hold the keyboard."""
    busy = await desk.logs.database.run(lambda db: db.threads.busy(channel))
    attended = presence.attended_thread_ids()
    for thread in busy:
        if thread.main.id not in attended:
            await _say(desk, thread, "!stop")
            await desk.until_idle(thread.main)


async def _say(desk: Desk, thread: Thread, text: str, files: tuple[Attachment, ...] = ()) -> None:
    now = time.time_ns()
    ref = f"{thread.ref}-{now}"
    message = Incoming(thread.channel, thread.ref, ref, now // 1000, str(os.getuid()), text, "bot", files)
    await desk.inbox.receive(message)
