"""The whole bot holds up when its store is slow, loses writes or is taken from a worker."""

import asyncio
from functools import partial

import pytest

from core.dispatch.queue import Queue, fence
from core.errors import SupersededError
from core.events import Notice
from core.settings.environment import Settings
from core.store import database as database_module
from core.store.database import FENCE, Database
from core.store.opening import open_database
from core.text.masking.masker import Masker
from core.thread.log import ThreadLog, ThreadLogs
from tests.fakes.model import run
from tests.support import Sleep, until

NO, STOPPED = "x", "black_square_for_stop"


@pytest.mark.parametrize("how", ["!stop", "octagonal_sign"])
async def test_what_people_send_does_not_wait_in_line_for_the_database(serve, slack, model, monkeypatch, how):
    line_moves = asyncio.Event()
    run_at_once = Database.run

    async def run_in_line(database, work, **options):
        if not database_module._IS_URGENT.get():
            await line_moves.wait()
        return await run_at_once(database, work, **options)

    monkeypatch.setattr(Database, "run", run_in_line)
    line_moves.set()
    await serve()
    model.script(run(sleep := Sleep()))
    question = await slack.ask("go")
    await sleep.started()
    line_moves.clear()
    try:
        remark = await slack.say("take your time", thread=question)
        await (slack.say(how, thread=question) if how == "!stop" else slack.react(remark, how))
        await until(lambda: not sleep.count)
    finally:
        line_moves.set()
    assert await slack.outcome(question) == STOPPED


async def test_a_fault_that_loses_every_reply_ends_the_model_calls(fake_sandbox, serve, slack, model, monkeypatch):
    append = ThreadLog.append

    async def lose_replies(log, *events, **options):
        if events[0].type != "reply":
            await append(log, *events, **options)

    monkeypatch.setattr(ThreadLog, "append", lose_replies)
    await serve()
    model.script(*[run("true")] * 30)
    assert (await slack.outcome(await slack.ask("go")), len(model.requests)) == (NO, 10)


@pytest.mark.slow
async def test_a_job_that_was_taken_away_can_write_nothing(postgres, variables, stack):
    database = await stack.enter_async_context(open_database(Settings.parse(variables)))
    queue = await stack.enter_async_context(Queue(database).opened())
    thread = await database.run(lambda db: db.threads.get_or_create("slack:C1", "1.0"))
    log = await ThreadLogs(database, Masker()).open(thread)
    await queue.add(thread)
    await database.run(lambda db: db.connection.exec_driver_sql("UPDATE procrastinate_jobs SET status = 'doing'"))

    async def write_as_that_job():
        FENCE.set(partial(fence, 1))
        await log.append(Notice(text="written"))

    await asyncio.create_task(write_as_that_job())
    assert await queue.take_from_dead_workers() == [thread]
    with pytest.raises(SupersededError):
        await asyncio.create_task(write_as_that_job())
    await log.catch_up()
    assert log.state.seq == 1
