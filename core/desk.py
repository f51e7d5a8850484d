"""The core as one platform meets it: an inbox, an outbox, and whoever drives the threads between them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Self

from core.chat.inbound.changes import Changes
from core.chat.inbound.history import History
from core.chat.inbound.inbox import Inbox
from core.chat.inbound.missed import MissedMessages
from core.chat.inbound.missed_in_channels import MissedInChannels
from core.chat.inbound.previews import Previews
from core.chat.inbound.reactions import Reactions
from core.chat.inbound.unstored import Unstored
from core.chat.inbound.visitors import Visitors
from core.chat.outbound.outbox import Outbox
from core.dispatch.background import Job, keep_running
from core.dispatch.in_process import InProcessDispatcher
from core.errors import StoreError
from core.ports.chat import Chat
from core.ports.dispatcher import Drive, Peers
from core.ports.rooms import OpenRooms
from core.ports.sandbox import Sandbox
from core.settings.browser_addresses import BrowserAddresses
from core.settings.channels import Channels
from core.standing.scheduler import Scheduler
from core.thread.bus import Signal
from core.thread.log import ThreadLogs
from core.thread.privacy import Audiences
from core.thread.slots import ADMITTED
from core.values import Thread

_SWEEP_SECONDS = 30
_HEAD_START_SECONDS = 10  # After this long the tasks go on, although the platform has not said what was missed.
_RELOAD_SECONDS = 2  # The workers take up to this long to reload changed settings.
# The outbox waits a moment after these, so that a quick step is posted as one message that needs no edit.
# A request to stop shows nothing, and the outbox must not get in that stop's way.
_NOT_URGENT = (
    "checkout_started",
    "checkout_ended",
    "oriented",
    "equipped",
    "guided",
    "learned",
    "reply",
    "cleared",
    "action_started",
    "action_ended",
    "stop_requested",
)
_GATHERING_SECONDS = 0.25
_STORM_SECONDS = 2  # The message about folded alerts is edited no more often than this.
# Nobody else wakes a thread's driver for these signals.
_WAKE_THE_DRIVER = (
    "intervened",
    "folder_gone",
    "approval_decided",
    "aside_answered",
    "job_ended",
    "folded",
    "link_opened",
    "keyboard_moved",
    ADMITTED,
)


class Desk:
    def __init__(
        self,
        chat: Chat,
        logs: ThreadLogs,
        channels: Channels,
        sandboxes: Callable[[str], Sandbox],
        drive: Drive,
        model_name: str,
        is_caught_up: asyncio.Event,
        open_rooms: OpenRooms,
        addresses: BrowserAddresses | None,
        peers: Peers | None = None,
    ) -> None:
        self.logs = logs
        self.channels = channels
        self._platform = chat.platform
        self._database = logs.database
        self._peers = peers
        self._may_post = not peers  # Several `serve` processes all take events, but only one of them posts.

        self._drivers = InProcessDispatcher(drive)
        self._deliveries = InProcessDispatcher(self._deliver)
        self._recounts = InProcessDispatcher(self._recount_votes)
        self._unstored = Unstored(on_kept=self._request_catch_up)
        self.previews = Previews()
        self.inbox = Inbox(chat, logs, channels, self._drivers, self._unstored, self.previews, sandboxes, model_name)
        self.reactions = Reactions(chat, logs, channels, self._drivers, self._unstored, self.previews)
        self.changes = Changes(chat, logs, channels, self._drivers)
        self.visitors = Visitors(chat, logs, channels, self._drivers, open_rooms, sandboxes)
        self._outbox = Outbox(chat, logs, channels, sandboxes, addresses)

        self._must_catch_up = asyncio.Event()
        self._is_caught_up = is_caught_up  # This is clear while a catch-up is due or under way. No new step begins.
        self._settings_have_changed = asyncio.Event()
        self._scheduler = Scheduler(chat, logs, channels, is_caught_up)
        self._background: list[asyncio.Task[None]] = []

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Self]:
        try:
            with (
                self.logs.bus.follow_all(self._on_signal),
                _listed_in(self._database.on_failure, self._request_catch_up),  # What failed may have been a message.
                _listed_in(self.channels.on_change, self._settings_have_changed.set),
                _listed_in(self.channels.on_change, self._scheduler.note_settings),
            ):
                yield self
        finally:
            await self._close()

    def resume(self, history: History) -> None:
        """A platform calls this after each connection. It goes on with whatever is undone, unposted or unheard."""
        if not self._background:
            missed = MissedMessages(self._database, self.inbox, self.reactions, history)
            in_channels = MissedInChannels(self._database, self._platform, history, missed)
            jobs: dict[str, Job] = {
                "sweep": partial(self._keep_up, missed, in_channels),
                "channel reader": in_channels.keep_reading,
                "settings": self._apply_settings,
                "scheduler": self._scheduler.run,
            }
            if self._peers:
                is_caught_up = self._is_caught_up.is_set
                jobs["listener"] = partial(self._peers.serve, self._platform, self._on_role_change, is_caught_up)
            for name, job in jobs.items():
                self._background.append(asyncio.create_task(keep_running(f"{self._platform} {name}", job)))
        self._request_catch_up()

    async def until_idle(self, thread: Thread) -> None:
        await self._drivers.until_idle(thread)
        await self.until_posted(thread)

    async def until_posted(self, thread: Thread) -> None:
        await self._deliveries.until_idle(thread)

    async def _close(self) -> None:
        for dispatcher in (self._recounts, self._drivers, self._deliveries):
            await dispatcher.close()
        await self._outbox.close()
        for job in self._background:  # These end last, so that no peer posts before this process has ceased to.
            job.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)

    def _on_signal(self, signal: Signal) -> None:
        if signal.thread.platform != self._platform:
            return
        if signal.kind == "folded":
            self._deliveries.wake_within(signal.thread, _STORM_SECONDS)
        elif signal.kind in _NOT_URGENT:
            self._deliveries.wake_within(signal.thread, _GATHERING_SECONDS)
        else:
            self._deliveries.wake(signal.thread)
        if signal.kind in _WAKE_THE_DRIVER:
            self._drivers.wake(signal.thread)

    def _on_role_change(self, may_post: bool) -> None:
        if self._may_post and not may_post:
            self._deliveries.interrupt_all()
        self._may_post = may_post
        self._request_catch_up()

    async def _deliver(self, thread: Thread) -> float | None:
        if not self._may_post:
            return None
        if self._peers and thread.channel not in self.channels.audiences:  # Another `serve` took its messages.
            await Audiences(self._database, self.channels).load(thread.channel)
        return await self._outbox.deliver(thread)

    async def _recount_votes(self, thread: Thread) -> None:
        await self.until_posted(thread)  # A card may not have been posted yet, or its ref not saved.
        await self.reactions.recount(thread)

    def _request_catch_up(self) -> None:
        if self._background:  # A console has no such jobs, since it misses nothing.
            self._must_catch_up.set()
            self._is_caught_up.clear()

    async def _keep_up(self, missed: MissedMessages, in_channels: MissedInChannels) -> None:
        self._request_catch_up()  # This may be a restart after a fault.
        readers = InProcessDispatcher(missed.pick_up)
        try:
            while True:
                must_catch_up = self._must_catch_up.is_set()
                self._must_catch_up.clear()
                try:
                    await self._unstored.store()
                    if must_catch_up:
                        await self._catch_up(missed, in_channels, readers)
                    await self._wake_unfinished(recount=must_catch_up)  # A wake may be lost with a process.
                except StoreError:
                    self._request_catch_up()
                    await asyncio.sleep(1)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_SWEEP_SECONDS):
                        await self._must_catch_up.wait()
        finally:
            await readers.close()

    async def _catch_up(
        self, missed: MissedMessages, in_channels: MissedInChannels, readers: InProcessDispatcher
    ) -> None:
        in_channels.read_all_soon()
        recent = await missed.threads_to_read(self._platform)
        await self._database.run(lambda db: db.facts.check_writable())  # Nothing is read back until it can be stored.
        for thread in recent:
            readers.wake(thread)
        unfinished = await self._unfinished()
        with suppress(TimeoutError):
            async with asyncio.timeout(_HEAD_START_SECONDS):  # A stop that was missed should come before the next step.
                for thread in unfinished:
                    await readers.until_done(thread.main)
                await asyncio.gather(*map(in_channels.read_now, {thread.channel for thread in unfinished}))
        if not self._must_catch_up.is_set():
            self._is_caught_up.set()

    async def _apply_settings(self) -> None:
        """Other approvers may decide an open card, and a higher limit may let a waiting task start."""
        while True:
            await self._settings_have_changed.wait()
            self._settings_have_changed.clear()
            if self._peers:
                await asyncio.sleep(_RELOAD_SECONDS)
            with suppress(StoreError):
                await self._wake_unfinished(recount=True)

    async def _wake_unfinished(self, recount: bool) -> None:
        for thread in await self._unfinished():
            self._drivers.wake(thread)
            self._deliveries.wake(thread)
            if recount:
                self._recounts.wake(thread)

    async def _unfinished(self) -> Sequence[Thread]:
        return await self._database.run(lambda db: db.threads.unfinished(self._platform))


OpenDesk = Callable[[Chat], AbstractAsyncContextManager[Desk]]


@contextmanager
def _listed_in(callbacks: list[Callable[[], None]], callback: Callable[[], None]) -> Iterator[None]:
    callbacks.append(callback)
    try:
        yield
    finally:
        callbacks.remove(callback)
