"""The core as one platform meets it: an inbox, an outbox, and whoever drives the threads between them."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress

from core.chat.inbound.access import Access
from core.chat.inbound.commands import Commands
from core.chat.inbound.inbox import Inbox
from core.chat.inbound.missed import History, Missed
from core.chat.inbound.reactions import Reactions
from core.chat.inbound.unstored import Unstored
from core.chat.outbound.outbox import Outbox
from core.dispatch.in_process import InProcessDispatcher
from core.errors import StoreError
from core.ports.chat import Chat
from core.ports.dispatcher import ADMITTED, Drive, Peers
from core.ports.sandbox import Sandbox
from core.settings.channels import Channels
from core.store.arrivals import Arrivals
from core.store.audiences import Audiences
from core.store.database import Database
from core.store.deliveries import Deliveries
from core.store.threads import Threads
from core.store.upkeep import Upkeep
from core.values import Thread

_SWEEP_SECONDS = 30
_HEAD_START_SECONDS = 10  # Then the tasks go on, though the platform has not said what was missed.
_RELOAD_SECONDS = 2  # By then the workers have a change of the settings too.
# A quick step's events are posted together, as one message that needs no edit.
_STEP_EVENTS, _GATHERING_SECONDS = ("reply", "cleared", "action_started", "action_ended"), 0.25


class Desk:
    def __init__(
        self,
        chat: Chat,
        database: Database,
        drive: Drive,
        model_name: str,
        sandboxes: Callable[[str], Sandbox],
        channels: Channels,
        is_caught_up: asyncio.Event,
        peers: Peers | None = None,
    ) -> None:
        self.database, self.threads, self.channels = database, Threads(database), channels
        self._platform, self._peers, self._arrivals = chat.platform, peers, Arrivals(database)
        self._outbox, self._may_post = Outbox(chat, Deliveries(database), sandboxes), not peers
        self._drivers, self._couriers = InProcessDispatcher(drive), InProcessDispatcher(self._deliver)
        self._latecomers = InProcessDispatcher(self._count_votes)
        access = Access(chat, self._arrivals, self._drivers, channels)
        commands = Commands(self.threads, sandboxes, channels, model_name)
        self._unstored, self._audiences = Unstored(self._fall_behind), Audiences(database, channels)
        self.inbox = Inbox(chat, self._arrivals, access, self._drivers, commands, channels, self._unstored)
        self.reactions = Reactions(chat, self.threads, access, self._drivers, self._unstored)
        # Behind: a catching up is due. Not caught up: it is due or under way, and no new step may begin.
        self._is_behind, self._is_caught_up = asyncio.Event(), is_caught_up
        self._settings_have_changed = asyncio.Event()
        self._chores: list[asyncio.Task[None]] = []
        database.heeders.append(self._heed)
        database.on_failure.append(self._fall_behind)  # That may have been a message.
        channels.on_change.append(self._settings_have_changed.set)

    def resume(self, history: History) -> None:
        """After each connection to the platform: goes on with whatever is undone, unposted or unheard."""
        if not self._chores:
            chores = [self._keep_up(Missed(self._arrivals, self.inbox, history)), self._apply_settings()]
            if self._peers:
                chores.append(
                    self._peers.follow(self._heed, self._take_role, self._platform, self._is_caught_up.is_set)
                )
            self._chores = [asyncio.create_task(chore) for chore in chores]
        self._fall_behind()

    async def until_idle(self, thread: Thread) -> None:
        await self._drivers.until_idle(thread)
        await self.until_posted(thread)

    async def until_posted(self, thread: Thread) -> None:
        await self._couriers.until_idle(thread)

    async def close(self) -> None:
        self.database.heeders.remove(self._heed)
        self.database.on_failure.remove(self._fall_behind)
        self.channels.on_change.remove(self._settings_have_changed.set)
        for dispatcher in (self._latecomers, self._drivers, self._couriers):
            await dispatcher.close()
        for chore in self._chores:  # Last, so that nobody else posts before this one has ceased to.
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)

    def _fall_behind(self) -> None:
        if self._chores:  # A console has none, since it misses nothing.
            self._is_behind.set()
            self._is_caught_up.clear()

    async def _keep_up(self, missed: Missed) -> None:
        """The sweep is for a wake that was lost with a process or a connection."""
        readers = InProcessDispatcher(missed.pick_up)
        try:
            while True:
                was_behind = self._is_behind.is_set()
                self._is_behind.clear()
                try:
                    await self._unstored.store()
                    await (
                        self._catch_up(await missed.threads(self._platform), readers) if was_behind else self._sweep()
                    )
                except StoreError:
                    await asyncio.sleep(1)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_SWEEP_SECONDS):
                        await self._is_behind.wait()
        finally:
            await readers.close()

    async def _catch_up(self, recent: list[Thread], readers: InProcessDispatcher) -> None:
        await Upkeep(self.database).probe()  # Nothing is read back until it can be stored.
        for thread in recent:
            readers.wake(thread)
        with suppress(TimeoutError):
            async with asyncio.timeout(_HEAD_START_SECONDS):  # A stop that was missed should come before the next step.
                for thread in await self.threads.unfinished(self._platform):
                    await readers.until_done(thread.main)
        if not self._is_behind.is_set():
            self._is_caught_up.set()
        await self._sweep(self._latecomers)

    async def _apply_settings(self) -> None:
        """Other approvers may decide an open card, and a higher limit may let a waiting task start."""
        while True:
            await self._settings_have_changed.wait()
            self._settings_have_changed.clear()
            await asyncio.sleep(_RELOAD_SECONDS if self._peers else 0)
            with suppress(StoreError):
                await self._sweep(self._latecomers)

    async def _sweep(self, *others: InProcessDispatcher) -> None:
        for thread in await self.threads.unfinished(self._platform):
            for dispatcher in (self._drivers, self._couriers, *others):
                dispatcher.wake(thread)

    async def _deliver(self, thread: Thread) -> float | None:
        if not self._may_post:
            return None
        if thread.channel not in self.channels.audiences and self._peers:  # Another `serve` took its messages.
            await self._audiences.recall(thread.channel)
        return await self._outbox.deliver(thread)

    async def _count_votes(self, thread: Thread) -> None:
        await self.until_posted(thread)  # Its card may not have been posted, or its id not noted.
        await self.reactions.catch_up(thread)

    def _take_role(self, may_post: bool) -> None:
        """Of several `serve` processes all take events, and one posts."""
        if self._may_post and not may_post:
            self._couriers.interrupt_all()
        self._may_post = may_post
        self._fall_behind()

    def _heed(self, thread: Thread, kind: str) -> None:
        if thread.platform != self._platform:
            return
        if kind in _STEP_EVENTS:
            self._couriers.wake_within(thread, _GATHERING_SECONDS)
        else:
            self._couriers.wake(thread)
        if kind in ("intervened", "folder_gone", ADMITTED):
            self._drivers.wake(thread)


OpenDesk = Callable[[Chat], AbstractAsyncContextManager[Desk]]
