"""The core as one platform meets it: an inbox, an outbox, and whoever drives the threads between them."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress

from core.channels import Channels
from core.chat.access import Access
from core.chat.commands import Commands
from core.chat.inbox import Inbox
from core.chat.missed import History, Missed
from core.chat.outbox import Outbox
from core.chat.reactions import Reactions
from core.dispatch.in_process import InProcessDispatcher
from core.errors import StoreError
from core.ports import ADMITTED, Chat, Drive, Peers, Sandbox, Thread
from core.store.arrivals import Arrivals
from core.store.database import Database
from core.store.deliveries import Deliveries
from core.store.threads import Threads
from core.store.upkeep import Upkeep

_SWEEP_SECONDS = 30
_HEAD_START_SECONDS = 3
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
        peers: Peers | None = None,
    ) -> None:
        self.database, self.threads, self.channels = database, Threads(database), channels
        self._platform, self._peers, self._arrivals = chat.platform, peers, Arrivals(database)
        self._outbox, self._may_post = Outbox(chat, Deliveries(database), sandboxes), not peers
        self._drivers, self._couriers = InProcessDispatcher(drive), InProcessDispatcher(self._deliver)
        self._latecomers = InProcessDispatcher(self._count_votes)
        access = Access(chat, self._arrivals, self._drivers, channels)
        commands = Commands(self.threads, sandboxes, channels, model_name)
        self.inbox = Inbox(chat, self._arrivals, access, self._drivers, commands, channels)
        self.reactions = Reactions(chat, self.threads, access, self._drivers)
        self._is_behind = asyncio.Event()
        self._chores: list[asyncio.Task[None]] = []
        database.heeders.append(self._heed)
        database.on_failure.append(self._is_behind.set)  # That may have been a message.

    def resume(self, history: History) -> None:
        """After each connection to the platform: goes on with whatever is undone, unposted or unheard."""
        self._is_behind.set()
        if not self._chores:
            self._chores.append(asyncio.create_task(self._keep_up(Missed(self._arrivals, self.inbox, history))))
            if self._peers:
                self._chores.append(
                    asyncio.create_task(self._peers.follow(self._heed, self._take_role, self._platform))
                )

    async def until_idle(self, thread: Thread) -> None:
        await self._drivers.until_idle(thread)
        await self.until_posted(thread)

    async def until_posted(self, thread: Thread) -> None:
        await self._couriers.until_idle(thread)

    async def close(self) -> None:
        self.database.heeders.remove(self._heed)
        self.database.on_failure.remove(self._is_behind.set)
        for dispatcher in (self._latecomers, self._drivers, self._couriers):
            await dispatcher.close()
        for chore in self._chores:  # Last, so that nobody else posts before this one has ceased to.
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)

    async def _keep_up(self, missed: Missed) -> None:
        """The sweep is for a wake that was lost with a process or a connection."""
        readers = InProcessDispatcher(missed.pick_up)
        try:
            while True:
                was_behind = self._is_behind.is_set()
                self._is_behind.clear()
                try:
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
        await self._sweep(self._latecomers)

    async def _sweep(self, *others: InProcessDispatcher) -> None:
        for thread in await self.threads.unfinished(self._platform):
            for dispatcher in (self._drivers, self._couriers, *others):
                dispatcher.wake(thread)

    async def _deliver(self, thread: Thread) -> float | None:
        return await self._outbox.deliver(thread) if self._may_post else None

    async def _count_votes(self, thread: Thread) -> None:
        await self.until_posted(thread)  # Its card may not have been posted, or its id not noted.
        await self.reactions.catch_up(thread)

    def _take_role(self, may_post: bool) -> None:
        """Of several `serve` processes all take events, and one posts."""
        if self._may_post and not may_post:
            self._couriers.interrupt_all()
        self._may_post = may_post
        if may_post:
            self._is_behind.set()

    def _heed(self, thread: Thread, kind: str) -> None:
        if thread.platform != self._platform:
            return
        if kind in _STEP_EVENTS:
            self._couriers.wake_within(thread, _GATHERING_SECONDS)
        else:
            self._couriers.wake(thread)
        if kind in ("intervened", ADMITTED):
            self._drivers.wake(thread)


OpenDesk = Callable[[Chat], AbstractAsyncContextManager[Desk]]
