"""The `Dispatcher` for one process: an asyncio task for each thread that has work."""

import asyncio
import contextvars

import structlog
from cachetools import TTLCache

from core.errors import DamagedStoreError, ShellhandError, StoreError
from core.ports.dispatcher import Drive
from core.values import Thread

logger = structlog.get_logger()

_RETRY_SECONDS = 2
_SLOW_RETRY_SECONDS = 30
_LOG_AGAIN_SECONDS = 3600
_MAX_LOGGED = 1000
_CANCEL_AGAIN_SECONDS = 1


class InProcessDispatcher:
    def __init__(self, drive: Drive) -> None:
        self._drive = drive
        self._drivers: dict[Thread, asyncio.Task[None]] = {}
        self._woken: set[Thread] = set()  # These were woken while they were being driven, and get another turn.
        self._alarms: dict[Thread, asyncio.TimerHandle] = {}
        self._logged: TTLCache[tuple[Thread, type[Exception]], bool] = TTLCache(_MAX_LOGGED, _LOG_AGAIN_SECONDS)
        self._closed = False

    def wake(self, thread: Thread) -> None:
        if thread in self._drivers:
            self._woken.add(thread)
        elif not self._closed:
            self._drivers[thread] = asyncio.create_task(self._run(thread), context=contextvars.Context())
            self._drivers[thread].add_done_callback(lambda _: self._finished(thread))

    def wake_within(self, thread: Thread, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        if alarm := self._alarms.get(thread):
            if alarm.when() <= loop.time() + seconds:
                return
            alarm.cancel()
        self._alarms[thread] = loop.call_later(seconds, self._ring, thread)

    def interrupt(self, thread: Thread) -> None:
        if driver := self._drivers.get(thread):
            _cancel_until_done(driver)
        self.wake(thread)

    def interrupt_all(self) -> None:
        for thread in self._drivers:
            self.interrupt(thread)

    async def until_done(self, thread: Thread) -> None:
        while driver := self._drivers.get(thread):
            await asyncio.wait([driver])

    async def until_idle(self, thread: Thread) -> None:
        """Waits for the thread, and for its manual commands and asides."""
        while drivers := [driver for each, driver in self._drivers.items() if thread in (each, each.main)]:
            await asyncio.wait(drivers)

    async def close(self) -> None:
        """The work stays in the logs, for the next start."""
        self._closed = True
        for driver in self._drivers.values():
            _cancel_until_done(driver)
        await asyncio.gather(*self._drivers.values(), return_exceptions=True)

    async def _run(self, thread: Thread) -> None:
        structlog.contextvars.bind_contextvars(channel=thread.channel, thread=thread.id)
        if alarm := self._alarms.pop(thread, None):
            alarm.cancel()
        try:
            seconds = await self._drive(thread)
            if seconds is not None:
                self.wake_within(thread, seconds)
        except ShellhandError as error:  # The database may be down, for example. Nothing is lost by trying again.
            if not isinstance(error, StoreError):  # The database's failures are logged once for all threads.
                self._log_once(thread, error)
            self._woken.add(thread)
            await asyncio.sleep(_SLOW_RETRY_SECONDS if isinstance(error, DamagedStoreError) else _RETRY_SECONDS)
        except Exception as error:  # This is unlikely to pass, so nobody is kept waiting for the next try.
            self._log_once(thread, error)
            self.wake_within(thread, _SLOW_RETRY_SECONDS)

    def _log_once(self, thread: Thread, error: Exception) -> None:
        if (thread, type(error)) not in self._logged:
            self._logged[thread, type(error)] = True
            fault = None if isinstance(error, ShellhandError) else error
            logger.error("thread will be tried again", cause=str(error), exc_info=fault)

    def _ring(self, thread: Thread) -> None:
        del self._alarms[thread]
        self.wake(thread)

    def _finished(self, thread: Thread) -> None:
        del self._drivers[thread]
        if thread in self._woken:
            self._woken.remove(thread)
            self.wake(thread)


def _cancel_until_done(driver: asyncio.Task[None]) -> None:
    """A library can lose a cancellation, as Python 3.11's `wait_for` does if its result comes at the same moment."""
    if driver.cancel():
        asyncio.get_running_loop().call_later(_CANCEL_AGAIN_SECONDS, _cancel_until_done, driver)
