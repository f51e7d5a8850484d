import asyncio
from unittest.mock import Mock

import asyncssh
import pytest
from tenacity import wait_none

from core.agent.stopping import stop
from core.errors import StoreError
from core.events import ApprovalDecided, Message, Notice, Stopped, StopRequested, TaskStarted
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.store.opening import open_database
from core.text.masking.masker import Masker
from core.thread.log import ThreadLog, ThreadLogs
from core.thread.waiting import wait_for_decision
from tests.core.script import ALICE, card, vote


@pytest.fixture
def process(variables, stack):
    """Each call returns the logs of a new process on the one database, and its log of the one thread."""

    async def start():
        database = await stack.enter_async_context(open_database(Settings.parse(variables)))
        logs = ThreadLogs(database, Masker())
        thread = await database.run(lambda db: db.threads.get_or_create("slack:C1", "1.0"))
        return logs, await logs.open(thread)

    return start


def texts(log):
    return [event.text for event in log.state.events]


async def test_writers_that_start_together_lose_nothing(process, either_database):
    async def write(name):
        _, log = await process()
        for number in range(25):
            await log.append(Notice(text=f"{name}{number}"))
        return log

    log, _ = await asyncio.gather(write("a"), write("b"))
    await log.catch_up()
    assert [event.seq for event in log.state.events] == list(range(1, 51))
    assert len(set(texts(log))) == 50


async def test_users_of_one_log_share_its_state_and_apply_each_event_once(process):
    logs, log = await process()
    await asyncio.gather(log.append(Notice(text="a")), logs.open(log.thread), log.append(Notice(text="b")))
    assert await logs.open(log.thread) is log
    assert texts(log) == ["a", "b"]


async def test_a_write_whose_outcome_was_not_heard_is_made_once(process, monkeypatch):
    logs, log = await process()
    run = logs.database.run

    async def commit_unheard(work, **_):
        monkeypatch.setattr(logs.database, "run", run)
        await run(work)
        await log.catch_up()  # As the outbox may do, while the writer waits to try again.
        raise StoreError("The connection broke.")

    monkeypatch.setattr(logs.database, "run", commit_unheard)
    monkeypatch.setattr(ThreadLog._store.retry, "wait", wait_none())
    await log.append(Notice(text="once"))
    assert texts(log) == ["once"]


async def test_two_processes_that_end_the_same_thing_store_one_ending(process):
    _, first = await process()
    await first.append(card(blocks_task=False), StopRequested(by=ALICE))
    _, second = await process()
    for log, word in ((first, "withdrawn"), (second, "expired")):
        await log.append(ApprovalDecided(approval=1, outcome=word))
        await log.append(Stopped(question=None, through=2, text=word))
    _, _, decided, stopped = second.state.events
    assert (decided.outcome, stopped.text) == ("withdrawn", "withdrawn")


async def test_followers_hear_of_their_thread_and_its_commands_once_that_is_committed(process):
    logs, log = await process()
    manual = await logs.database.run(lambda db: db.threads.create_child(log.thread))
    other = await logs.database.run(lambda db: db.threads.get_or_create("slack:C1", "2.0"))
    heard = []

    def record_and_fail(db):
        logs.record(db, log.thread, Notice(text="undone"))
        raise LookupError

    with logs.bus.follow(log.thread, lambda signal: heard.append(signal.event.text)):
        for thread, text in ((log.thread, "own"), (manual, "manual"), (other, "other")):
            await (await logs.open(thread)).append(Notice(text=text))
        with pytest.raises(LookupError):
            await logs.database.run(record_and_fail)
    await log.append(Notice(text="too late"))
    assert heard == ["own", "manual"]


async def test_whoever_opened_an_approval_can_wait_for_it_with_no_driver(process):
    logs, log = await process()
    await log.append(card(blocks_task=False), card(seconds=0.05, blocks_task=False))
    voted, ignored = (wait_for_decision(logs, Channels.parse(""), log.thread, approval) for approval in (1, 2))
    waiting = asyncio.create_task(voted)
    assert (await ignored).outcome == "expired"
    assert not waiting.done()
    await log.append(vote(1))
    assert (await waiting).by == (ALICE,)


async def test_after_an_outage_a_log_is_read_afresh(process):
    logs, log = await process()
    await log.append(Notice(text="lost in a failover"))

    def lose_commits(db):
        db.connection.exec_driver_sql("DELETE FROM events")
        db.connection.exec_driver_sql("UPDATE threads SET last_seq = 0")
        logs.record(db, log.thread, StopRequested(by=ALICE))

    with pytest.raises(StoreError):
        await logs.database.run(lambda db: db.connection.exec_driver_sql("SELECT nothing"))
    await logs.database.run(lose_commits)
    assert (await logs.open(log.thread)).state.stops


async def test_a_stop_that_another_process_has_carried_out_spares_the_next_task(process):
    _, first = await process()
    asked = [Message(ref="1", author=ALICE, text="one"), TaskStarted(question="1")]
    await first.append(*asked, card(), StopRequested(by=ALICE))
    late_logs, late = await process()
    await first.append(ApprovalDecided(approval=3, outcome="withdrawn"), Stopped(question="1", through=4, text=""))
    await first.append(Message(ref="2", author=ALICE, text="two"), TaskStarted(question="2"))
    sandbox = Mock()
    await stop(late_logs, late, late.state.stops[0], sandbox, search=None)
    assert (sandbox.mock_calls, late.state.task.question.ref) == ([], "2")


async def test_a_private_key_pasted_in_a_message_is_never_stored(process):
    _, log = await process()
    key = asyncssh.generate_private_key("ssh-ed25519").export_private_key().decode()
    await log.append(Message(ref="1", author=ALICE, text=f"use this:\n{key}"))
    _, reopened = await process()
    [message] = reopened.state.events
    assert message.had_token
    assert not any(line in message.text for line in key.splitlines()[1:-1])
