"""Edits and emoji that the platform puts off are made later, once, and hold up nothing."""

import sqlite3
from contextlib import closing

import pytest

from core.store.events import EventStore
from tests.fakes.model import Held, done, run
from tests.fakes.slack import rate_limited
from tests.support import until

REACT = {"slack": "reactions.add", "discord": "react"}


def is_all_delivered(tmp_path):
    with closing(sqlite3.connect(tmp_path / "home/shellhand.db")) as database:
        return not database.execute("SELECT id FROM threads WHERE delivered_seq < last_seq").fetchall()


async def test_an_edit_that_is_put_off_is_the_only_one_made_later(serve, slack, model, fake_sandbox, tune, tmp_path):
    tune(live_output_seconds=0.05)
    await serve()
    model.script(run(sleep := fake_sandbox.sleep()), run("echo one"), run("echo two"), done("over"))
    step = await slack.reply(question := await slack.ask("wait"), "running")
    slack.faults["edit"] += [rate_limited(1) for _ in range(100)]
    await sleep.end()
    await slack.outcome(question)
    slack.faults["edit"].clear()
    await until(lambda: "exit 0" in step.shown and is_all_delivered(tmp_path))
    edited = {arguments["ts"] for method, arguments in slack.calls if method == "chat.update"}
    # On a busy machine an `echo` too may be posted before it has ended, and then needs its edit.
    posts = [str(arguments) for method, arguments in slack.calls if method == "chat.postMessage"]
    assert (step.ts in edited, len(edited)) == (True, sum("running" in post for post in posts))
    reactions = [arguments["name"] for method, arguments in slack.calls if method == "reactions.add"]
    assert reactions == ["eyes", "white_check_mark"]


async def test_an_edit_that_is_always_slow_is_made_in_the_end(serve, slack, model, fake_sandbox, tune, tmp_path):
    tune(edit_timeout_seconds=0.01, live_output_seconds=0.05)
    await serve()
    slack.delays["chat.update"] = 0.1
    model.script(run(sleep := fake_sandbox.sleep()), done("over"))
    step = await slack.reply(await slack.ask("wait"), "running")
    await sleep.end()
    await until(lambda: "exit 0" in step.shown and is_all_delivered(tmp_path))


async def test_the_last_emoji_of_a_task_holds_up_no_message(serve, chat, model):
    await serve()
    model.script(held := Held(done("first")), done("second"))
    question = await chat.ask("one")
    await until(lambda: "eyes" in question.emoji)
    faults = chat.faults[REACT[chat.platform]]
    faults.append(chat.fault("long 429"))
    held.release.set()
    await until(lambda: not faults)
    await chat.say("two", thread=question)
    await chat.reply(question, "second")


async def test_the_choices_on_a_card_hold_up_no_message(serve, chat, model):
    await serve()
    model.script(held := Held(run("rm -rf old")))
    question = await chat.ask("clean")
    await until(lambda: "eyes" in question.emoji)
    faults = chat.faults[REACT[chat.platform]]
    faults.append(chat.fault("long 429"))
    held.release.set()
    await until(lambda: not faults)
    await chat.say("!stop", thread=question)
    await chat.reply(question, "Stopped")


@pytest.mark.parametrize("seconds", [1, 3600], ids=["soon", "after a restart"])
@pytest.mark.usefixtures("either_database")
async def test_an_emoji_that_is_put_off_comes_later(serve, slack, model, seconds):
    bot = await serve()
    model.script(held := Held(done("over")))
    question = await slack.ask("go")
    await until(lambda: "eyes" in question.emoji)
    slack.faults["reactions.add"].append(rate_limited(seconds))
    held.release.set()
    if seconds > 1:
        await until(lambda: not slack.faults["reactions.add"])
        await slack.reply(await slack.say("!help", thread=question), "Linux computer")
        await bot.aclose()
        await serve()
    assert await slack.outcome(question) == "white_check_mark"
    assert [reply.shown for reply in slack.replies(question)].count("Answer\nover") == 1


async def test_live_output_reads_no_old_event(serve, slack, model, fake_sandbox, tune, monkeypatch):
    def count_edits():
        return sum(method == "chat.update" for method, _ in slack.calls)

    def after(*arguments):
        read.extend(events := original(*arguments))
        return events

    tune(live_output_seconds=0.01)
    monkeypatch.setattr("core.chat.outbound.live.random.random", lambda: 0)
    await serve()
    model.script(run("echo one"), run(fake_sandbox.sleep()))
    await slack.reply(await slack.ask("wait"), "running for")
    read, original, edits = [], EventStore.after, count_edits()
    monkeypatch.setattr(EventStore, "after", after)
    await until(lambda: count_edits() > edits + 3)
    assert read == []
