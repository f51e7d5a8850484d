from structlog.testing import capture_logs

from core.dispatch.in_process import InProcessDispatcher
from core.values import Thread
from tests.support import until

THREAD = Thread("1", "slack:C1", "1.0")


async def test_a_fault_that_keeps_coming_back_is_logged_once_and_keeps_nobody_waiting():
    tries = []

    async def drive(thread):
        tries.append(thread)
        raise LookupError

    dispatcher = InProcessDispatcher(drive)
    with capture_logs() as log:
        for number in range(3):
            dispatcher.wake(THREAD)
            await until(lambda: len(tries) > number)  # noqa: B023
    await dispatcher.until_done(THREAD)
    await dispatcher.close()
    assert len(log) == 1
