"""The core as one platform meets it: an inbox, an outbox, and the agent between them."""

from collections.abc import Callable

from core.agent.loop import Agent
from core.channels import Channels
from core.chat.commands import Status
from core.chat.inbox import Inbox
from core.chat.outbox import Outbox
from core.dispatch.in_process import InProcessDispatcher
from core.events import Event
from core.ports import Chat, Model, Sandbox, Thread
from core.store.arrivals import Arrivals
from core.store.database import Database
from core.store.deliveries import Deliveries
from core.store.threads import Threads


class Desk:
    def __init__(
        self, chat: Chat, database: Database, model: Model, sandboxes: Callable[[str], Sandbox], channels: Channels
    ) -> None:
        self.database, self.threads = database, Threads(database)
        self._platform = chat.platform
        self._drivers = InProcessDispatcher(Agent(self.threads, model, sandboxes, channels).drive)
        self._couriers = InProcessDispatcher(Outbox(chat, Deliveries(database)).deliver)
        self.inbox = Inbox(chat, Arrivals(database), self._drivers, Status(self.threads, sandboxes, model.name))
        database.listeners.append(self._on_event)

    async def resume(self) -> None:
        """Goes on with whatever the last run left undone or unposted."""
        for thread in await self.threads.unfinished(self._platform):
            self._drivers.wake(thread)
            self._couriers.wake(thread)

    async def until_idle(self, thread: Thread) -> None:
        await self._drivers.until_idle(thread)
        await self._couriers.until_idle(thread)

    async def close(self) -> None:
        await self._drivers.close()
        await self._couriers.close()

    def _on_event(self, thread: Thread, _event: Event) -> None:
        if thread.platform == self._platform:
            self._couriers.wake(thread)
