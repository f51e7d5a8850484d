"""Keeps one platform connected, whatever becomes of the others."""

import asyncio

import structlog
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_exponential

from bots.platform import Platform
from core.desk import OpenDesk
from core.errors import ChatUnavailableError, SettingsError

logger = structlog.get_logger()


class Runner:
    def __init__(self, platform: Platform, open_desk: OpenDesk) -> None:
        self.platform = platform
        self._open_desk = open_desk
        # This gets the error of the first try to connect, or None if that try succeeds.
        self.first_try: asyncio.Future[BaseException | None] = asyncio.get_running_loop().create_future()
        self.is_up = False
        self.task = asyncio.create_task(self._run())

    async def close(self) -> None:
        self.task.cancel()
        await asyncio.wait([self.task])

    async def _run(self) -> None:
        retrying = AsyncRetrying(
            retry=retry_if_exception(_may_pass), wait=wait_exponential(max=60), before_sleep=self._log_failure
        )
        try:
            await retrying(self._stay_connected)
        except SettingsError as error:
            if self.first_try.done():  # Otherwise `serve` reports it.
                logger.error("platform not served", platform=self.platform.name, cause=str(error))
            self._note_try(error)

    async def _stay_connected(self) -> None:
        async with self.platform.connected(self._open_desk) as lost:
            self.is_up = True
            self._note_try(None)
            await asyncio.shield(lost)
        raise ChatUnavailableError("the connection was closed")

    def _log_failure(self, attempt: RetryCallState) -> None:
        error = attempt.outcome.exception() if attempt.outcome else None
        fault = None if isinstance(error, ChatUnavailableError) else error
        logger.warning("will try again", platform=self.platform.name, cause=str(error), exc_info=fault)
        self._note_try(error)

    def _note_try(self, error: BaseException | None) -> None:
        if not self.first_try.done():
            self.first_try.set_result(error)


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, Exception) and not isinstance(error, SettingsError)
