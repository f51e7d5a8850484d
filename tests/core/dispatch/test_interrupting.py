import asyncio
from contextlib import suppress

from core.dispatch.in_process import InProcessDispatcher
from core.values import Thread
from tests.support import until


async def test_an_interruption_gets_through_although_a_library_swallows_it():
    thread, starts = Thread("id", "console:test", "ref"), []

    async def drive(_):
        starts.append(True)
        if len(starts) == 1:
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
            await asyncio.Event().wait()

    dispatcher = InProcessDispatcher(drive)
    dispatcher.wake(thread)
    await until(lambda: starts)
    dispatcher.interrupt(thread)
    await dispatcher.until_done(thread)
    assert len(starts) == 2
