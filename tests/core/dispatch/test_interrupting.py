import asyncio
from contextlib import suppress

import pytest

from core.dispatch.in_process import InProcessDispatcher
from core.values import Thread
from tests.support import until

THREAD = Thread("id", "console:test", "ref")


@pytest.fixture
async def stubborn(monkeypatch):
    """Returns a dispatcher whose first driver swallows a cancellation, and the list of its drivers' starts."""
    monkeypatch.setattr("core.dispatch.in_process._CANCEL_AGAIN_SECONDS", 0.01)
    starts = []

    async def drive(_):
        starts.append(True)
        if len(starts) == 1:
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
            await asyncio.Event().wait()

    dispatcher = InProcessDispatcher(drive)
    dispatcher.wake(THREAD)
    await until(lambda: starts)
    return dispatcher, starts


async def test_an_interruption_gets_through_although_a_library_swallows_it(stubborn):
    dispatcher, starts = stubborn
    dispatcher.interrupt(THREAD)
    await dispatcher.until_done(THREAD)
    assert len(starts) == 2


async def test_closing_gets_through_too_and_starts_no_new_driver(stubborn):
    dispatcher, starts = stubborn
    await dispatcher.close()
    assert len(starts) == 1
