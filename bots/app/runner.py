"""Keeps one platform connected, whatever becomes of the others."""

import asyncio

import structlog

from bots.platform import Platform
from core.desk import OpenDesk
from core.errors import ChatUnavailableError, SettingsError

logger = structlog.get_logger()


class Runner:
    def __init__(self, platform: Platform, open_desk: OpenDesk) -> None:
        self.platform, self._open_desk = platform, open_desk
        self.first_try: asyncio.Future[Exception | None] = asyncio.get_running_loop().create_future()
        self.is_up = False
        self.task = asyncio.create_task(self._run())

    async def close(self) -> None:
        self.task.cancel()
        await asyncio.wait([self.task])

    async def _run(self) -> None:
        pause = 1
        while True:
            try:
                async with self.platform.connected(self._open_desk) as lost:
                    self.is_up = True
                    self._tried(None)
                    await asyncio.shield(lost)
            except SettingsError as error:
                if self.first_try.done():
                    logger.error("platform not served", platform=self.platform.name, cause=str(error))
                return self._tried(error)
            except Exception as error:
                fault = None if isinstance(error, ChatUnavailableError) else error
                logger.warning("will try again", platform=self.platform.name, cause=str(error), exc_info=fault)
                self._tried(error)
            await asyncio.sleep(pause)
            pause = min(pause * 2, 60)

    def _tried(self, error: Exception | None) -> None:
        if not self.first_try.done():
            self.first_try.set_result(error)
