"""All that one channel's page shows. Who is there goes through the database, since they may be at another `serve`."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from bots.web.door import RECHECK_SECONDS, Door
from bots.web.terminal.screen import LiveScreen
from core.browser import keyboard
from core.dispatch.background import keep_running
from core.errors import SandboxError, StoreError
from core.reports.running import RunningTasks, TaskView
from core.store.links import PrivateLink
from core.store.transaction import Transaction
from core.thread.bus import Signal

_STAY_SECONDS = 5
_GATHERING_SECONDS = 0.1


class Room:
    def __init__(self, door: Door, channel: str) -> None:
        self._door = door
        self._logs = door.logs
        self._channel = channel
        self._running = RunningTasks(door.logs, channel)
        self._has_news = asyncio.Event()
        self._stayed_at = 0.0
        self._has_typed = False
        self.viewers: dict[asyncio.Event, PrivateLink] = {}  # Each viewer's event is set at each change.
        self.screen = LiveScreen(door.sandboxes.get(channel), door.logs.masker, self._wake_viewers)
        self.present: list[PrivateLink] = []
        self.typist: PrivateLink | None = None
        self.agents_thread: str | None = None  # This thread's task has typed in the terminal.
        self.tasks: list[TaskView] = []
        jobs = {"terminal page": self.screen.follow, "terminal page's tasks": self._keep_up}
        self._jobs = [asyncio.create_task(keep_running(name, job)) for name, job in jobs.items()]

    def close(self) -> None:
        for job in self._jobs:
            job.cancel()

    def count_pages(self, link: PrivateLink) -> int:
        return sum(other.digest == link.digest for other in self.viewers.values())

    async def arrive(self, link: PrivateLink) -> None:
        self.screen.start_sandbox()
        await self._logs.database.run(lambda db: keyboard.stay(db, link))
        await self._read_people()

    async def leave(self, link: PrivateLink) -> None:
        await self._logs.database.run(partial(keyboard.leave, logs=self._logs, link=link))
        await self._read_people()

    async def type(self, keys: bytes, is_paste: bool) -> None:
        self._has_typed = True
        await self.screen.type(keys, is_paste)

    async def take_keyboard(self, link: PrivateLink) -> None:
        self.screen.start_sandbox()
        await self._logs.database.run(partial(keyboard.take, logs=self._logs, link=link))
        await self._read_people()

    async def hand_back(self, link: PrivateLink) -> None:
        await self._logs.database.run(partial(keyboard.hand_back, logs=self._logs, link=link))
        await self._read_people()

    async def _keep_up(self) -> None:
        with self._logs.bus.follow_all(self._on_signal):
            while True:
                self._has_news.clear()
                with suppress(StoreError, SandboxError):
                    await self._renew_presence()
                    self.tasks = await self._running.read()
                    await self._read_people()
                await asyncio.sleep(_GATHERING_SECONDS)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._has_news.wait(), RECHECK_SECONDS)

    def _on_signal(self, signal: Signal) -> None:
        if signal.thread.channel == self._channel:
            self._has_news.set()

    async def _renew_presence(self) -> None:
        if time.monotonic() < self._stayed_at + _STAY_SECONDS:
            return
        self._stayed_at = time.monotonic()
        links = list(self.viewers.values())
        await self._logs.database.run(lambda db: keyboard.stay(db, *links), is_durable=False)
        if self._has_typed and (typist := self.typist):
            self._has_typed = False
            await self._logs.database.run(lambda db: keyboard.note_typing(db, typist), is_durable=False)
        await self._door.follow_settings(self._channel)

    async def _read_people(self) -> None:
        def read(db: Transaction) -> tuple[PrivateLink | None, list[PrivateLink], str | None]:
            typist = keyboard.typist_in(db, self._logs, self._channel)
            return typist, db.links.present(self._channel), db.keyboards.holder_id(self._channel)

        self.typist, self.present, self.agents_thread = await self._logs.database.run(read)
        self._wake_viewers()

    def _wake_viewers(self) -> None:
        for has_changed in self.viewers:
            has_changed.set()
