"""The core as one platform meets it: an inbox, an outbox, and the agent between them."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from core.agent.loop import Agent
from core.channels import Channels
from core.chat.access import Access
from core.chat.commands import Commands
from core.chat.inbox import Inbox
from core.chat.outbox import Outbox
from core.chat.reactions import Reactions
from core.dispatch.in_process import InProcessDispatcher
from core.events import Event, Intervened
from core.ports import Chat, Model, Sandbox, SearchService, Thread
from core.store.arrivals import Arrivals
from core.store.database import Database
from core.store.deliveries import Deliveries
from core.store.threads import Threads


class Desk:
    def __init__(
        self,
        chat: Chat,
        database: Database,
        model: Model,
        search: SearchService,
        sandboxes: Callable[[str], Sandbox],
        channels: Channels,
    ) -> None:
        self.database, self.threads, self.channels = database, Threads(database), channels
        self._platform = chat.platform
        self._drivers = InProcessDispatcher(Agent(chat, self.threads, model, search, sandboxes, channels).drive)
        self._couriers = InProcessDispatcher(Outbox(chat, Deliveries(database), sandboxes).deliver)
        self._latecomers = InProcessDispatcher(self._catch_up)
        arrivals = Arrivals(database)
        access = Access(chat, arrivals, self._drivers, channels)
        self.inbox = Inbox(
            chat, arrivals, access, self._drivers, Commands(self.threads, sandboxes, channels, model.name)
        )
        self.reactions = Reactions(chat, self.threads, access, self._drivers)
        database.listeners.append(self._on_event)

    async def resume(self) -> None:
        """Goes on with whatever the last run left undone or unposted."""
        for thread in await self.threads.unfinished(self._platform):
            self._drivers.wake(thread)
            self._couriers.wake(thread)
            self._latecomers.wake(thread)

    async def until_idle(self, thread: Thread) -> None:
        await self._drivers.until_idle(thread)
        await self.until_posted(thread)

    async def until_posted(self, thread: Thread) -> None:
        await self._couriers.until_idle(thread)

    async def close(self) -> None:
        self.database.listeners.remove(self._on_event)
        for dispatcher in (self._latecomers, self._drivers, self._couriers):
            await dispatcher.close()

    async def _catch_up(self, thread: Thread) -> None:
        await self.until_posted(thread)  # Its card may not have been posted, or its id not noted.
        await self.reactions.catch_up(thread)

    def _on_event(self, thread: Thread, event: Event) -> None:
        if thread.platform == self._platform:
            self._couriers.wake(thread)
            if isinstance(event, Intervened):
                self._drivers.wake(thread)


OpenDesk = Callable[[Chat], AbstractAsyncContextManager[Desk]]
