"""Schedules, from the settings and from chat."""

import json
from pathlib import Path

import pytest

from tests.fakes.chat import LOSE_REPLY
from tests.fakes.model import Held, call, done, error, run
from tests.support import until

YES, NO = "white_check_mark", "x"
TASK = "Report any disk that is over 80% full."
WEEKDAYS = call("schedule", {"task": TASK, "cron": "0 9 * * MON-FRI"})


def table(chat, cron="0 9 1 1 *"):
    return f'\n[schedules.disks]\nchannel = "{chat.key}"\ncron = "{cron}"\ntask = "{TASK}"\n'


async def listing(chat):
    question = await chat.ask("!schedules")
    return (await until(lambda: chat.replies(question)))[0].shown


async def until_listed(chat, text):
    async def is_listed():
        return text in await listing(chat)

    await until(is_listed)


async def add_from_chat(chat, model, user="UBOB"):
    model.script(WEEKDAYS, done("Set."))
    card = await chat.card(question := await chat.ask("every weekday at 9, check the disks", user=user))
    await chat.react(card, YES)
    await chat.outcome(question)
    return card


async def test_a_run_is_a_task_in_a_thread_of_its_own(serve, chat, model, make_due, either_database, shellhand):
    await serve(table(chat))
    model.script(run("echo 91%"), done("/var is at 91%."), done("It is the logs."), done("Still 91%."))
    await make_due()
    first = await chat.beginning(f"⏰ Schedule 1 (disks): {TASK}")
    assert await chat.outcome(first) == YES
    assert [reply.shown for reply in chat.replies(first)][-2:] == [
        "$ echo 91%\n91%\n✓ exit 0",
        "Answer\n/var is at 91%.",
    ]
    await chat.say("why?", thread=first)
    await chat.reply(first, "It is the logs.")
    assert "/var is at 91%." in model.requests[-1].text

    await make_due()
    await chat.reply(await chat.beginning(TASK, 2), "Still 91%.")
    told = "\n".join(model.requests[-1].said)
    assert "the last that had one: /var is at 91%." in told
    assert "With nothing to report, give `done` an empty answer" in told
    entries = [json.loads(line) for line in (await shellhand("log", "--json")).stdout.splitlines()]
    assert [(entry["origin"], entry["command"]) for entry in entries[:2]] == [
        ("schedule disks", ""),
        ("schedule disks", "echo 91%"),
    ]


async def test_a_run_with_nothing_to_report_posts_nothing(serve, chat, model, make_due):
    await serve(table(chat, "* * * * * *"))
    model.script(run("echo 12%"), done(""), done("Now it is full."), Held())
    await chat.reply(await chat.beginning(TASK), "Now it is full.")
    assert (len(chat.beginnings), "12%" in str([message.shown for message in chat.messages])) == (1, False)


async def test_a_long_step_shows_and_can_be_stopped(serve, chat, model, make_due, fake_sandbox, tune):
    tune(long_step_seconds=0.1)
    await serve(table(chat))
    model.script(run(sleep := fake_sandbox.sleep()))
    await make_due()
    await chat.reply(beginning := await chat.beginning(TASK), str(sleep))
    await chat.react(beginning, "octagonal_sign")
    await chat.reply(beginning, "Stopped")
    assert sleep.count == 0


async def test_a_channels_stop_reaches_a_run_that_has_not_shown_yet(serve, slack, model, make_due):
    await serve(table(slack))
    model.script(held := Held())
    await make_due()
    await held.asked.wait()
    await slack.reply(await slack.say("!stop"), "Stopped 1 task")


async def test_a_first_message_whose_reply_is_lost_is_not_doubled(serve, chat, model, make_due):
    await serve(table(chat))
    chat.faults["post"].append(LOSE_REPLY)
    model.script(done("Full."))
    await make_due()
    await chat.reply(await chat.beginning(TASK), "Full.")
    assert len(chat.beginnings) == 1


async def test_after_an_outage_there_is_one_late_run(serve, slack, model, make_due):
    bot = await serve(table(slack, "0 9 * * *"))
    await until_listed(slack, "shellhand.toml")
    await bot.aclose()
    await make_due(seconds_ago=100 * 24 * 3600)
    model.script(done("Full."))
    await serve(table(slack, "0 9 * * *"))
    late = await slack.beginning("This run is late")
    await slack.outcome(late)
    assert "It stands for 100 later runs too." in late.shown
    assert "next " in await listing(slack)
    assert (len(slack.beginnings), len(model.requests)) == (1, 1)


async def test_runs_do_not_overlap(serve, slack, model, make_due):
    await serve(table(slack))
    model.script(held := Held(done("Full.")))
    await make_due()
    await held.asked.wait()
    await make_due()
    await until_listed(slack, "the last was skipped: its last run is still going")
    held.release.set()
    await slack.reply(beginning := await slack.beginning(TASK), "is skipped")
    await slack.outcome(beginning)
    assert len(model.requests) == 1


async def test_one_that_keeps_failing_is_paused(serve, slack, model, make_due):
    await serve(table(slack))
    model.script(*[lambda _: error(400, "no such model")] * 3)
    for number in (1, 2, 3):
        await make_due()
        assert await slack.outcome(await slack.beginning(TASK, number)) == NO
    paused = await slack.beginning("is paused, since its last 3 runs have failed")
    assert "!reschedule 1 resumes it" in paused.shown
    await make_due()
    assert "paused after 3 failures" in await listing(slack)
    await slack.reply(await slack.ask("!reschedule 1"), "Schedule 1 is resumed")
    assert ("next " in await listing(slack), len(model.requests)) == (True, 3)


async def test_one_from_chat_needs_a_card_whatever_the_settings_say(serve, chat, model, make_due):
    await serve('ask = "never"')
    card = await add_from_chat(chat, model)
    zone = "Asia/Tokyo" if chat.key.startswith("slack") else "UTC"
    assert f"At 09:00 on Monday through Friday, {zone} time: {TASK}\n\nNext runs (0 9 * * MON-FRI):\n" in card.shown
    assert card.shown.count(" 09:00\n") == 3
    assert f"1. At 09:00 on Monday through Friday, {zone} time; next " in await listing(chat)

    model.script(WEEKDAYS, done("No more."))
    await make_due()
    await chat.outcome(await chat.beginning("Schedule 1 (from bob)"))
    assert "only a task that a person has asked for can add a schedule" in model.requests[-1].results[0]
    await chat.reply(await chat.ask("!unschedule 1"), f"Schedule 1 is removed: {TASK}")
    assert "has no schedules" in await listing(chat)


async def test_a_denied_one_is_not_added(serve, slack, model):
    await serve()
    model.script(WEEKDAYS, done("Fine."))
    await slack.react(await slack.card(question := await slack.ask("daily, please")), NO)
    await slack.outcome(question)
    assert "has no schedules" in await listing(slack)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"cron": "*/4 * * * *"}, "at most every 5 minutes"),
        ({"cron": "0,58 0,23 * * *"}, "at most every 5 minutes"),
        ({"cron": "* 0 9 * * *"}, "at most every 5 minutes"),
        ({"cron": "daily"}, "should be minute, hour, day, month and weekday"),
        ({"cron": "@daily", "timezone": "CEST"}, "should be a name from the tz database"),
        ({"cron": "@daily", "in_seconds": 5}, "either cron or in_seconds"),
    ],
)
async def test_the_model_is_told_what_is_wrong(serve, slack, model, arguments, problem):
    await serve()
    model.script(call("schedule", {"task": TASK, **arguments}), done("No."))
    await slack.outcome(await slack.ask("often, please"))
    assert problem in model.requests[-1].results[0]


async def test_its_cards_call_its_owner_and_it_rests_once_they_may_not_use_the_bot(serve, slack, model, make_due):
    bot = await serve()
    await add_from_chat(slack, model)
    model.script(run("rm -rf old"), done("Left."))
    await make_due()
    card = await slack.card(beginning := await slack.beginning(TASK))
    assert card.notified == {"UBOB"}
    await slack.react(card, NO)
    await slack.outcome(beginning)
    await bot.aclose()

    await serve('users = ["UALICE"]')
    asked = len(model.requests)
    await make_due()
    await slack.beginning("does not run while its owner, bob, may not use shellhand here")
    assert len(model.requests) == asked


async def test_a_card_of_one_from_the_settings_calls_the_approvers(serve, slack, model, make_due):
    await serve('approvers = ["UCAROL"]\nself_approval = false' + table(slack))
    model.script(run("rm -rf old"))
    await make_due()
    card = await slack.card(await slack.beginning(TASK))
    assert (card.notified, "who asked" in card.shown) == ({"UCAROL"}, False)


async def test_the_daily_cap_stops_it_and_not_people(serve, slack, model, make_due):
    await serve("standing_daily_tokens = 150" + table(slack))
    model.script(run("echo 1"), run("echo 2"), done("Hello."))
    await make_due()
    await slack.reply(
        await slack.beginning(TASK), "have used their 150 tokens for today, by UTC (standing_daily_tokens)"
    )
    await make_due()
    await slack.beginning("does not run while this channel's schedules and triggers have used")
    await slack.reply(await slack.ask("hello"), "Hello.")


async def test_the_command_line_lists_them_before_any_serve(shellhand, slack):
    Path("shellhand.toml").write_text(table(slack, "@daily") + 'timezone = "europe/berlin"')
    assert "At 00:00 every day, Europe/Berlin time; next " in (await shellhand("schedules")).stdout
    listed = json.loads((await shellhand("schedules", "--json")).stdout)
    assert (listed["name"], listed["task"], listed["next_run"][11:13] in ("22", "23")) == ("disks", TASK, True)


async def test_one_from_the_settings_is_removed_there(serve, slack):
    bot = await serve(table(slack))
    await until_listed(slack, "disks, in shellhand.toml")
    await slack.reply(await slack.ask("!unschedule 1"), "has to be removed there")
    await bot.aclose()
    await serve()
    await until_listed(slack, "has no schedules")


@pytest.mark.slow
async def test_two_serves_start_each_run_once(launch, slack, model, postgres, shellhand):
    Path("shellhand.toml").write_text(table(slack, "* * * * * *"))
    model.script(*[done("Full.")] * 100)
    slack.burst = 1000
    for role in ("serve", "serve", "worker"):
        await (await launch(role)).ready()
    await slack.beginning(TASK, 5)
    entries = map(json.loads, (await shellhand("log", "--json")).stdout.splitlines())
    seconds = [entry["at"][:19] for entry in entries]
    assert len(seconds) == len(set(seconds)) >= 5
