import asyncio
import threading
import time
from functools import partial

import pytest
import sqlalchemy as sa

from core.errors import StoreError
from core.events import Notice
from core.store.database import urgently
from core.store.posts import PostId
from core.store.retention import prune
from core.store.tables import blobs, threads


@pytest.fixture
async def held(connect):
    """Returns a database that is busy until the test sets the event, so that later transactions have to wait."""
    database, release = await connect(), threading.Event()
    busy = asyncio.create_task(database.run(lambda _db: release.wait()))
    await asyncio.sleep(0)
    yield database, release
    release.set()
    await busy


def add_note(text):
    return lambda db: db.notes.add("channel", text)


def notes(db):
    return tuple(note.text for note in db.notes.of("channel"))


async def start(database, works):
    tasks = [asyncio.create_task(database.run(work)) for work in works]
    await asyncio.sleep(0)
    return tasks


async def test_a_cancelled_write_that_has_begun_is_finished_before_the_next_read(connect):
    database, committed = await connect(), []

    def write(db):
        db.notes.add("channel", "kept")
        db.after_commit.append(lambda: committed.append(True))

    [writing] = await start(database, [write])
    writing.cancel()
    assert await database.run(notes) == ("kept",)
    assert committed


async def test_an_urgent_transaction_overtakes_the_line_and_a_cancelled_one_never_lands_late(held):
    database, release = held
    waiting = await start(database, map(add_note, "abc"))
    waiting[1].cancel()
    with urgently():
        await start(database, [add_note("urgent")])
    release.set()
    assert await database.run(notes) == ("urgent", "a", "c")


async def test_waiting_transactions_share_one_commit(held):
    database, release = held
    waiting = await start(database, [lambda db: db.connection] * 3)
    release.set()
    assert len(set(await asyncio.gather(*waiting))) == 1


async def test_a_transaction_that_raises_is_undone_alone(held):
    database, release = held
    told = []

    def fail(db):
        db.notes.add("channel", "undone")
        db.after_commit.append(partial(told.append, "undone"))
        raise LookupError

    waiting = await start(database, [add_note("before"), fail, add_note("after")])
    release.set()
    outcomes = await asyncio.gather(*waiting, return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [type(None), LookupError, type(None)]
    assert (await database.run(notes), told) == (("before", "after"), [])


async def test_an_outage_fails_its_whole_group_and_no_later_one(held):
    database, release = held
    failures = []
    database.on_failure.append(partial(failures.append, True))
    waiting = await start(database, [add_note("lost"), lambda db: db.connection.execute(sa.text("SELECT nothing"))])
    release.set()
    outcomes = await asyncio.gather(*waiting, return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [StoreError, StoreError]
    assert (await database.run(notes), failures) == ((), [True])


async def test_pruning_takes_only_threads_that_are_old_and_finished(connect, either_database):
    def age(db, thread, days):
        db.connection.execute(
            threads.update().filter_by(id=thread.id).values(active_at=int(time.time()) - days * 86_400)
        )

    def fill(db):
        for name in ("old", "new", "busy", "unposted", "new command"):
            thread = db.threads.get_or_create("slack:C1", name)
            db.events.append(thread, [Notice(text=name)])
            db.posts.add(PostId(thread, 1))
            db.blobs.add(thread, {"picture": b"bytes"})
            db.threads.mark_driven(thread, 0 if name == "busy" else 1)
            db.threads.mark_delivered(thread, 0 if name == "unposted" else 1)
            age(db, thread, 6 if name == "new" else 8)
            if name in ("old", "new command"):
                age(db, db.threads.create_child(thread), 9 if name == "old" else 1)

    database = await connect()
    await database.run(fill)
    assert await prune(database, days=7) == 1
    left = await database.run(lambda db: db.threads.all())
    assert sorted(thread.ref for thread in left) == ["busy", "new", "new command", "new command", "unposted"]
    assert await database.run(lambda db: len(db.connection.execute(sa.select(blobs)).all())) == 4


async def test_a_stream_of_urgent_transactions_starves_no_other(connect):
    database = await connect()

    async def keep_writing():
        with urgently():
            for _ in range(20):
                await database.run(add_note("urgent"))

    *_, seen = await asyncio.gather(keep_writing(), keep_writing(), database.run(notes))
    assert len(seen) <= 2
