"""Standing work where it meets people's tasks, their limits and their stops."""

from datetime import timedelta

from aiohttp import web

from tests.bots.standing.test_alerts import table as trigger
from tests.bots.standing.test_schedules import TASK, WEEKDAYS, listing
from tests.bots.standing.test_schedules import table as schedule
from tests.fakes.model import Held, call, done, error, run
from tests.support import until


def later(seconds):
    return call("schedule", {"task": "check", "in_seconds": seconds})


async def begin_storm(slack, model):
    """Returns the alert whose thread all further ones join."""
    slack.burst = 1000
    model.script(*[done("Looked.")] * 4)
    for number in range(4):
        alert = await slack.alert(f"FIRING host-{number}")
        await slack.outcome(alert)
    return alert


async def test_an_alert_stays_out_of_a_persons_task_and_gets_its_own(serve, slack, model, tune):
    tune(gathering_alerts=timedelta(seconds=0.1))
    await serve(trigger(slack))
    last = await begin_storm(slack, model)
    model.script(held := Held(run("echo 1")), done("Cleaned."), done("Looked again."))
    await slack.say("clean up", thread=last)
    await held.asked.wait()
    await slack.alert("FIRING db-9 is down")
    await slack.reply(last, "Folded")
    held.release.set()
    await slack.reply(last, "Looked again.")
    assert ["db-9" in request.text for request in model.requests[-2:]] == [False, True]


async def test_a_stop_names_the_alerts_that_it_drops_and_they_can_come_again(serve, slack, model, tune):
    await serve(trigger(slack))
    last = await begin_storm(slack, model)
    await slack.alert("FIRING host-x")
    await slack.reply(last, "Folded")
    await slack.say("!stop", thread=last)
    await slack.reply(last, "won't look at the 1 alert")
    tune(gathering_alerts=timedelta(seconds=0.1))
    model.script(done("Looked again."))
    await slack.alert("FIRING host-x")
    assert await slack.reply(last, "Looked again.")


async def test_at_the_cap_a_storm_starts_nothing_and_the_channel_is_told(serve, slack, model):
    await serve("standing_daily_tokens = 400" + trigger(slack))
    await begin_storm(slack, model)
    await slack.alert("FIRING host-x")
    assert await slack.beginning("Alerts start no tasks for now")


async def test_a_repeat_does_not_join_a_thread_that_only_waits_for_a_later_run(serve, slack, model):
    await serve(trigger(slack))
    model.script(later(86400), done("Harmless."), done("Now it is full."))
    await slack.outcome(await slack.alert("FIRING disk", "at 81%"))
    assert await slack.reply(await slack.alert("FIRING disk", "at 100%"), "Now it is full.")


async def test_alerts_for_two_accounts_are_no_repeats(serve, slack, model):
    await serve(trigger(slack))
    model.script(held := Held(done("First.")), done("Second."))
    await slack.alert("FIRING root login", "account 111111111111")
    await held.asked.wait()
    assert await slack.reply(await slack.alert("FIRING root login", "account 222222222222"), "Second.")


async def test_a_deleted_message_about_folding_is_replaced_once(serve, slack, model):
    await serve(trigger(slack))
    slack.burst = 1000
    model.script(held := Held(done("Found.")))
    alert = await slack.alert("FIRING a")
    await held.asked.wait()
    await slack.alert("FIRING a")
    await slack.delete(await slack.reply(alert, "Folded"))
    for number in (2, 3):
        await slack.alert("FIRING a")
        await slack.reply(alert, f"{number} more alerts")
    assert len([reply for reply in slack.replies(alert) if "Folded" in reply.shown]) == 1


async def test_a_question_of_standing_work_expires_like_a_card(serve, slack, model):
    await serve("approval_timeout = 1" + trigger(slack))
    model.script(call("ask", {"question": "Which cluster?"}), done("I need the cluster."))
    assert await slack.reply(await slack.alert("FIRING a"), "I need the cluster.")


async def test_another_tasks_failure_leaves_a_later_run(serve, slack, model):
    await serve()
    model.script(later(1.5), done("Set."), lambda _: error(400, "bad"), done("Checked."))
    question = await slack.ask("remind me")
    await slack.reply(question, "Set.")
    await slack.say("something else", thread=question)
    assert await slack.reply(question, "Checked.")


async def test_a_schedule_whose_post_is_refused_is_paused(serve, slack, model, make_due):
    await serve(schedule(slack))
    slack.faults["post"].append(web.json_response({"ok": False, "error": "is_archived"}))
    model.script(done("Full."))
    await make_due()
    await until(lambda: not slack.faults["post"])
    assert "paused, since its channel refused" in await listing(slack)


async def test_a_run_is_skipped_and_does_not_fail_once_people_have_used_the_days_tokens(serve, slack, model, make_due):
    await serve("daily_tokens = 100" + schedule(slack))
    model.script(done("Hello."))
    await slack.outcome(await slack.ask("hi"))
    await make_due()
    assert "(daily_tokens)" in (await slack.beginning("does not run while")).shown


async def test_a_silent_run_shows_once_it_holds_up_the_next(serve, slack, model, make_due):
    await serve(schedule(slack))
    model.script(later(86400), done(""))
    await make_due()
    await until(lambda: len(model.requests) == 2)
    await make_due()
    assert await slack.reply(await slack.beginning(TASK), "is skipped")


async def test_a_private_thread_adds_no_schedule(serve, discord, model):
    await serve()
    model.script(WEEKDAYS, done("Not here."))
    await discord.outcome(await discord.ask("daily", thread=discord.open_private_thread()))
    assert "this thread is private" in model.requests[-1].results[-1]


async def test_a_stop_in_a_direct_message_reaches_a_run(serve, discord, model, make_due, fake_sandbox):
    await serve()
    model.script(WEEKDAYS, done("Set."), run(sleep := fake_sandbox.sleep()))
    question = await discord.say("every weekday", channel="D1")
    await discord.react(await discord.card(question), "white_check_mark")
    await discord.outcome(question)
    await make_due()
    await until(lambda: sleep.count)
    await discord.say("!stop", channel="D1")
    await discord.reply(question, "Stopped 1 task")
    assert not sleep.count


async def test_a_run_in_a_forum_is_a_post_there(serve, discord, model, make_due):
    await serve()
    model.script(WEEKDAYS, done("Set."), done("All is well."))
    question = await discord.ask("every weekday", channel="FORUM")
    await discord.react(await discord.card(question), "white_check_mark")
    await discord.outcome(question)
    await make_due()
    await until(lambda: any("All is well." in message.shown for message in discord.messages))
    first, answer = discord.messages[-2:]
    assert "Schedule 1" in first.shown
    assert answer.channel == first.channel != question.channel
