"""What one step costs in transactions and in calls to the host. A feature that adds to these must do so knowingly."""

import asyncio
from collections import Counter

import pytest

from core.chat.outbound.poster import Poster
from core.store.database import Database
from sandboxes.client.link import Link
from tests.fakes.model import Held, done, run

pytestmark = pytest.mark.real_sandbox


@pytest.fixture
def spent(monkeypatch):
    """Lists each transaction and each call to the host, with the asyncio task that made it."""
    entries = []
    enqueue, call = Database._enqueue, Link.call

    def counted_enqueue(*arguments):
        entries.append((asyncio.current_task(), "transaction"))
        return enqueue(*arguments)

    def counted_call(link, operation, request):
        entries.append((asyncio.current_task(), operation))
        return call(link, operation, request)

    monkeypatch.setattr(Database, "_enqueue", counted_enqueue)
    monkeypatch.setattr(Link, "call", counted_call)
    monkeypatch.setattr("core.thread.log._FRESH_SECONDS", 3600)
    return entries


@pytest.mark.parametrize(
    ("command", "cost"),
    [
        ("echo hi", {"transaction": 2, "run": 1}),
        ("touch file", {"transaction": 3, "inspect": 1, "keep_for_undo": 1, "run": 1}),
    ],
)
async def test_a_step(serve, slack, model, spent, command, cost):
    await serve()
    model.script(run("pwd"), run("pwd -P"), step := Held(run(command)), end := Held(done("over")))
    await slack.ask("go")
    await step.asked.wait()
    [loop] = {task for task, what in spent if what == "run"}
    spent.clear()
    step.release.set()
    await end.asked.wait()
    assert Counter(what for task, what in spent if task is loop) == cost


async def test_a_post(serve, slack, model, spent, monkeypatch):
    post, costs = Poster.post, set()

    async def counted_post(*arguments):
        before = len(spent)
        posted = await post(*arguments)
        costs.add(sum(task is asyncio.current_task() for task, _ in spent[before:]))
        return posted

    monkeypatch.setattr(Poster, "post", counted_post)
    await serve()
    model.script(run("pwd"), done("over"))
    await slack.outcome(await slack.ask("go"))
    assert costs == {2}
