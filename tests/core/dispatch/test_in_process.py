import asyncio

from core.dispatch.in_process import InProcessDispatcher
from core.values import Thread
from tests.support import until

THREAD = Thread("1", "slack:C1", "1.0")


async def test_wakes_that_can_wait_are_gathered_at_the_earliest_of_their_times():
    driven = []

    async def drive(thread):
        driven.append(thread)

    dispatcher = InProcessDispatcher(drive)
    for seconds in (600, 0.01, 0.02, 600):
        dispatcher.wake_within(THREAD, seconds)
    await until(lambda: driven)
    await asyncio.sleep(0.1)
    assert driven == [THREAD]

    dispatcher.wake_within(THREAD, 0.01)
    await until(lambda: len(driven) == 2)
