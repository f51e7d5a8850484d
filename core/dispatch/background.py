"""Runs a job that must last as long as the process, so that it neither dies nor fails unseen."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import structlog
from cachetools import TTLCache

logger = structlog.get_logger()

Job = Callable[[], Awaitable[None]]

_PAUSE_SECONDS = 2
_FAILING_SECONDS = 35  # A job counts as failing for this long after a fault, which outlasts a round of the sweep.
_faults: TTLCache[str, type[Exception]] = TTLCache(100, _FAILING_SECONDS)


def failing_jobs() -> list[str]:
    return list(_faults)


async def keep_running(name: str, job: Job) -> None:
    """Starts the job again after each fault. A fault that keeps coming back is logged once."""
    try:
        while True:
            try:
                return await job()
            except Exception as error:
                if _faults.get(name) is not type(error):
                    logger.exception("background job failed, and is started again", job=name)
                _faults[name] = type(error)
            await asyncio.sleep(_PAUSE_SECONDS)
    finally:
        _faults.pop(name, None)


@asynccontextmanager
async def in_background(name: str, job: Job) -> AsyncIterator[None]:
    task = asyncio.create_task(keep_running(name, job))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
