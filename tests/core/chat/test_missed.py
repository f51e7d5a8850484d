import asyncio
from types import SimpleNamespace

from core.chat.inbound.missed import MissedMessages
from core.errors import ChatError, ChatUnavailableError
from core.values import Thread


async def test_threads_that_keep_failing_hold_up_no_other(stack):
    read = []

    async def history(thread, _since):
        if thread.id == "healthy":
            read.append(thread.id)
            raise ChatError("archived")
        raise ChatUnavailableError("down", retry_after=0.001)

    missed = MissedMessages(database=None, inbox=None, reactions=None, history=SimpleNamespace(of_thread=history))
    for name in "abc":
        stack.callback(asyncio.create_task(missed.pick_up(Thread(name, "slack:C1", name))).cancel)
    await asyncio.sleep(0)
    await missed.pick_up(Thread("healthy", "slack:C1", "1"))
    assert read == ["healthy"]
