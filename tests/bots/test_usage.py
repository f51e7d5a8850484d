"""Who has spent what: `shellhand usage`, `log --since` and `person_daily_tokens`."""

import json
import sqlite3
from contextlib import closing

import pytest

from core.settings.environment import Settings
from core.store.opening import open_database
from core.store.retention import prune
from tests.fakes.model import done, run

YES, NO = "white_check_mark", "x"


@pytest.fixture
def usage(shellhand):
    async def lines(*options):
        program = await shellhand("usage", "--json", *options)
        assert program.status == 0, program.stderr
        return [json.loads(line) for line in program.stdout.splitlines()]

    return lines


async def three_tasks(chat, model):
    model.script(run("ls"), done("one"), done("two"), done("three"))
    await chat.outcome(question := await chat.ask("first"))
    await chat.outcome(await chat.say("second", thread=question, user="UBOB"))
    await chat.outcome(await chat.ask("third", channel="C2"))


def figures(lines):
    return [(line["name"], line["tasks"], line["tokens"]) for line in lines]


@pytest.mark.usefixtures("either_database")
async def test_it_adds_up_by_person_channel_and_model_after_retention(serve, chat, model, usage, shellhand, variables):
    bot = await serve()
    await three_tasks(chat, model)
    await bot.aclose()
    async with open_database(Settings.parse(variables)) as database:
        assert await prune(database, days=-1)

    people = await usage()
    assert figures(people) == [("alice", 2, 330), ("bob", 1, 110)]
    assert (people[0]["key"], people[0]["cost"]) == (chat.id_of("UALICE"), pytest.approx(3 * people[1]["cost"], 0.01))
    names = ["#general", "#ops"] if chat.platform == "slack" else ["#c1", "#c2"]
    assert figures(await usage("--by", "channel")) == [(names[0], 2, 330), (names[1], 1, 110)]
    assert [line["tasks"] for line in await usage("--by", "model", "--since", "2h")] == [3]
    assert await usage("--since", "2999-01-01") == []
    table = (await shellhand("usage")).stdout.splitlines()
    assert table[1].split()[:4] == ["alice", f"({chat.id_of('UALICE')})", "2", "330"]


async def test_an_upgrade_finds_who_spent_what_and_keeps_the_sum_of_deleted_threads(
    serve, slack, model, usage, tmp_path
):
    bot = await serve()
    await three_tasks(slack, model)
    await bot.aclose()
    with closing(sqlite3.connect(tmp_path / "home/shellhand.db")) as db:
        db.executescript(
            "DROP TABLE ledger; DROP TABLE credential_uses; DROP TABLE schedules; DROP TABLE alerts;"
            "DROP TABLE links; ALTER TABLE notes DROP COLUMN is_agents;"
            "ALTER TABLE turns DROP COLUMN is_standing; UPDATE alembic_version SET version_num = '8';"
            "DELETE FROM events WHERE thread_id IN (SELECT id FROM threads WHERE channel = 'slack:C2')"
        )
    assert figures(await usage()) == [("alice", 1, 220), ("bob", 1, 110), ("someone", 0, 110)]


async def test_the_log_can_start_at_a_time(serve, slack, shellhand):
    await serve()
    await slack.outcome(await slack.say("!run echo recent"))
    assert "echo recent" in (await shellhand("log", "--since", "5m")).stdout
    assert "since then" in (await shellhand("log", "--since", "2999-01-01 08:00")).stderr
    for wrong in ("last night", "9" * 30 + "d"):
        program = await shellhand("log", "--since", wrong)
        assert (program.status, "such as 30m" in program.stderr) == (2, True)


async def test_one_persons_cap_holds_in_every_channel_and_for_nobody_else(serve, chat, model):
    await serve("person_daily_tokens = 200")
    model.script(run("ls"), run("pwd"), done("for bob"))
    for channel in ("C1", "C2"):
        question = await chat.ask("go", channel=channel)
        assert await chat.outcome(question) == NO
        assert "alice has reached one person's daily limit of 200 tokens" in chat.replies(question)[-1].shown
    assert len(model.requests) == 2
    assert await chat.outcome(await chat.say("go on", thread=question, user="UBOB")) == YES
