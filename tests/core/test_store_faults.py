"""The whole bot holds up when its store is slow, loses writes or is taken from a worker."""

import asyncio
from functools import partial

import pytest

from core.dispatch.queue import Queue, fence
from core.errors import SupersededError
from core.events import Notice
from core.settings.environment import Settings
from core.store.database import FENCE, Database, opened
from core.store.threads import Threads
from core.thread.log import Log
from tests.fakes.model import run
from tests.support import Sleep, until

NO, STOPPED = "x", "black_square_for_stop"


@pytest.mark.parametrize("how", ["!stop", "octagonal_sign"])
async def test_what_people_send_does_not_wait_in_line_for_the_database(serve, slack, model, monkeypatch, how):
    is_moving, original = asyncio.Event(), Database.__init__

    class TerminalLine(asyncio.Semaphore):
        async def acquire(self):
            await is_moving.wait()
            return await super().acquire()

    def with_that_line(database, *arguments):
        original(database, *arguments)
        database._line = TerminalLine(2)

    monkeypatch.setattr(Database, "__init__", with_that_line)
    is_moving.set()
    await serve()
    model.script(run(sleep := Sleep()))
    question = await slack.ask("go")
    await sleep.started()
    is_moving.clear()
    try:
        remark = await slack.say("take your time", thread=question)
        await (slack.say(how, thread=question) if how == "!stop" else slack.react(remark, how))
        await until(lambda: not sleep.count)
    finally:
        is_moving.set()
    assert await slack.outcome(question) == STOPPED


async def test_a_fault_that_loses_every_reply_ends_the_model_calls(serve, slack, model, monkeypatch):
    append = Log.append

    async def lose_replies(log, *events):
        await append(log, *(event for event in events if event.type != "reply"))

    monkeypatch.setattr(Log, "append", lose_replies)
    await serve()
    model.script(*[run("true")] * 30)
    assert (await slack.outcome(await slack.ask("go")), len(model.requests)) == (NO, 10)


@pytest.mark.slow
async def test_a_job_that_was_taken_away_can_write_nothing(postgres, variables, stack):
    database = await stack.enter_async_context(opened(Settings.parse(variables)))
    threads, queue = Threads(database), await stack.enter_async_context(Queue(database).opened())
    await queue.add(thread := await threads.get("slack:C1", "1.0"))
    await database.run(lambda db: db.exec_driver_sql("UPDATE procrastinate_jobs SET status = 'doing'"))

    async def write_as_that_job():
        FENCE.set(partial(fence, 1))
        await threads.append(thread, [Notice(text="written")], 0)

    await asyncio.create_task(write_as_that_job())
    assert await queue.take_from_the_dead() == [thread]
    with pytest.raises(SupersededError):
        await asyncio.create_task(write_as_that_job())
    assert len(await threads.append(thread, [], 0)) == 1
