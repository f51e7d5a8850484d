"""An event that can't be read costs its thread one message, and nobody else anything."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from core.agent import lifecycle, stopping
from tests.fakes.model import done, run
from tests.support import until

YES, NO, STOPPED = "white_check_mark", "x", "black_square_for_stop"

DAMAGE = {
    "broken JSON": "UPDATE events SET data = substr(data, 1, 30)",
    "no UTF-8": "UPDATE events SET data = CAST(x'7bff7d' AS TEXT)",
    "unknown type": "UPDATE events SET type = 'new', data = json_set(data, '$.type', 'new')",
    "no seq": "UPDATE events SET data = json_remove(data, '$.seq')",
    "no row": "DELETE FROM events",
    "breaks the fold": "UPDATE events SET data = json_set(data, '$.type', 'approval_decided', "
    "'$.approval', 99, '$.outcome', 'denied')",
}


@pytest.fixture
def sql(tmp_path):
    def execute(statement):
        with closing(sqlite3.connect(tmp_path / "home/shellhand.db")) as database, database:
            return database.execute(statement).fetchall()

    return execute


def reports(chat, question):
    return [reply.shown for reply in chat.replies(question) if "can't be read" in reply.shown]


@pytest.mark.parametrize(
    ("event", "damage"),
    [
        ("message", "no UTF-8"),
        ("task_started", "unknown type"),
        ("reply", "broken JSON"),
        ("cleared", "no seq"),
        ("cleared", "breaks the fold"),
        ("action_started", "no row"),
    ],
)
async def test_a_running_task_ends_with_one_message_and_can_still_be_stopped(
    serve, slack, model, fake_sandbox, sql, event, damage
):
    bot = await serve()
    model.script(run(sleep := fake_sandbox.sleep()), done("other"), done("follow-up"))
    await slack.reply(question := await slack.ask("wait"), "sleep")
    await sleep.started()
    await bot.aclose()
    sql(f"{DAMAGE[damage]} WHERE type = '{event}'")
    damaged = sql("SELECT seq, hex(data) FROM events")

    await serve()
    assert (await slack.outcome(question), sleep.count) == (NO, 1)
    assert await slack.outcome(await slack.ask("in another thread")) == YES
    await slack.say("!stop", thread=question)
    await slack.reply(question, "Ended 1 process")
    assert await slack.outcome(await slack.ask("and now?", thread=question)) == YES
    assert (len(reports(slack, question)), len(model.requests), sleep.count) == (1, 3, 0)
    assert set(damaged) < set(sql("SELECT seq, hex(data) FROM events"))


async def test_a_manual_command_whose_start_is_lost_is_stopped_and_not_run_again(serve, slack, fake_sandbox, sql):
    bot = await serve()
    await slack.reply(command := await slack.say(f"!run {(sleep := fake_sandbox.sleep())}"), "sleep")
    await sleep.started()
    await bot.aclose()
    sql(f"{DAMAGE['no row']} WHERE type = 'task_started'")
    await serve()
    assert (await slack.outcome(command), sleep.count, len(reports(slack, command))) == (NO, 0, 1)


async def test_the_card_of_a_damaged_task_is_withdrawn(serve, slack, model, sql):
    bot = await serve()
    model.script(run("rm -rf old"))
    card = await slack.card(question := await slack.ask("clean up"))
    await bot.aclose()
    sql(f"{DAMAGE['broken JSON']} WHERE type = 'reply'")
    await serve()
    assert await slack.outcome(question) == NO
    await until(lambda: "withdrawn" in card.shown.lower())


async def test_damage_to_a_finished_task_is_told_once_and_the_thread_goes_on(
    serve, slack, model, either_database, variables, sql
):
    bot = await serve()
    model.script(run("echo one"), run("echo two"), done("first"), done("second"), done("third"))
    await slack.outcome(question := await slack.ask("go"))
    await bot.aclose()
    damage = """UPDATE events SET data = '{"type": "action_ended"}' WHERE seq = 7 AND type = 'action_ended'"""
    if either_database:
        with psycopg.connect(variables["DATABASE_URL"]) as database:
            database.execute(damage)
    else:
        sql(damage)
    for words in ("again", "once more"):
        bot = await serve()
        assert await slack.outcome(await slack.ask(words, thread=question)) == YES
        await bot.aclose()
    lost, kept, *_ = model.requests[-1].results
    assert (len(reports(slack, question)), "outcome is unknown" in lost, kept) == (1, True, "two\n[exit 0]")


async def fault(*_):
    raise LookupError


async def test_a_fault_before_the_task_has_begun_ends_in_one_message(serve, slack, model, monkeypatch):
    monkeypatch.setattr(lifecycle, "new_briefing", fault)
    await serve()
    question = await slack.ask("go")
    assert await slack.outcome(question) == NO
    [reply] = slack.replies(question)
    assert "a fault of its own (LookupError)" in reply.shown


async def test_a_fault_in_a_stop_is_told_and_a_second_stop_tries_again(serve, slack, model, fake_sandbox, monkeypatch):
    await serve()
    model.script(run(sleep := fake_sandbox.sleep()))
    question = await slack.ask("wait")
    await sleep.started()
    with monkeypatch.context() as patch:
        patch.setattr(stopping, "_end_processes", fault)
        await slack.say("!stop", thread=question)
        await slack.reply(question, "could not check")
    await slack.say("!stop", thread=question)
    await slack.reply(question, "Ended 1 process")


@pytest.mark.slow
async def test_the_audit_trail_and_the_export_keep_the_rest(serve, shellhand, slack, model, sql):
    bot = await serve()
    model.script(run("echo one"), run("echo two"), done("over"))
    await slack.outcome(question := await slack.ask("go"))
    await bot.aclose()
    sql(f"{DAMAGE['broken JSON']} WHERE seq IN (1, 5)")
    for program in (await shellhand("log"), await shellhand("export", question.ts)):
        assert (program.status, "echo two" in program.stdout) == (0, True)
