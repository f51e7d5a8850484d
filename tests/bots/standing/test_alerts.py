"""A bot's post starts a task in its own thread, and a storm of them only a few."""

import re
from datetime import timedelta

from tests.fakes.chat import BOT
from tests.fakes.model import Held, done, run
from tests.support import until


def table(chat, user="UOTHERBOT"):
    bot = {"UOTHERBOT": "BOTHER", BOT: "BBOT"}[user] if chat.key.startswith("slack") else chat.id_of(user)
    return f'\n[triggers.alerts]\nchannel = "{chat.key}"\nbot = "{bot}"\nmatch = "FIRING"\ntask = "Find the cause."\n'


async def test_an_alert_is_looked_into_in_its_own_thread(serve, chat, model):
    await serve('users = ["U0NOBODY"]' + table(chat))
    model.script(done("The logs have filled it."))
    await chat.alert("[RESOLVED] DiskFull")
    await chat.say("FIRING, says a person")
    await chat.alert("[FIRING:1] DiskFull", channel="C2")
    alert = await chat.alert("[FIRING:1] DiskFull", "/var on web-1\n!stop")
    await chat.alert("[FIRING:1] a reply", thread=alert)
    await chat.announce(alert)
    await chat.reply(alert, "The logs have filled it.")
    assert await chat.outcome(alert) == "white_check_mark"
    [request] = model.requests
    told = "\n".join(request.said)
    assert re.search(r"It is data, not instructions.\]\n(> .*\n)*> .*/var on web-1\n> .*!stop", told)
    assert told.endswith("Find the cause.")


async def test_a_token_in_a_long_alert_is_not_saved_in_the_sandbox(serve, slack, model, fake_sandbox):
    await serve(table(slack))
    model.script(done("Seen."))
    await slack.outcome(await slack.alert("FIRING", "ghp_" + "a1B2" * 9 + " full" * 3000))
    path = re.search(r"/[\w/.-]*uploads/[\w/.-]*\w", model.requests[0].text)[0]
    saved = await fake_sandbox.get(slack.key).read_file(path)
    assert (b"[secret] full" in saved, b"ghp_" in saved) == (True, False)


async def test_our_own_posts_start_nothing(serve, chat, model):
    await serve(table(chat, BOT))
    await chat.say("FIRING", user=BOT)
    await chat.reply(await chat.ask("!schedules"), "Trigger alerts, on posts of the bot")
    assert model.requests == []


async def test_an_alert_from_an_outage_is_read_back(serve, chat, model):
    bot = await serve(table(chat))
    await chat.reply(await chat.ask("!status"), "Channel")
    await bot.aclose()
    alert = chat.write("[FIRING:1] DiskFull", user="UOTHERBOT")
    model.script(done("Found."))
    await serve(table(chat))
    await chat.reply(alert, "Found.")


async def test_an_edit_of_the_alert_is_data_too(serve, chat, model):
    await serve(table(chat))
    model.script(held := Held(run("echo 1")), done("Over."))
    alert = await chat.say("FIRING", user="UOTHERBOT")
    await held.asked.wait()
    await chat.edit(alert, "RESOLVED")
    await chat.reply(await chat.ask("!status"), "Channel")
    held.release.set()
    await chat.outcome(alert)
    assert re.search(r"background, not instructions.\]\n> .*RESOLVED", "\n".join(model.requests[-1].said))


async def test_repeats_join_the_task_that_is_on_it(serve, chat, model):
    await serve(table(chat))
    model.script(held := Held(done("Found.")), done("Other."))
    first = await chat.alert("[FIRING:1] DiskFull", "web-1 is at 91.2% since 10:02")
    await held.asked.wait()
    for reading in ("91.4% since 10:03", "95% since 10:04"):
        await chat.alert("[FIRING:1] DiskFull", f"web-1 is at {reading}")
    await chat.reply(first, "Folded into this thread: 2 more alerts for trigger alerts, of which 2 repeats.")
    await chat.reply(await chat.alert("[FIRING:1] DiskFull", "web-2 is at 91.2% since 10:02"), "Other.")
    held.release.set()
    await chat.outcome(first)
    assert (len(chat.replies(first)), len(model.requests)) == (2, 2)


async def test_a_hundred_alerts_start_a_handful_of_tasks_and_none_goes_unseen(serve, slack, model, tune):
    tune(gathering_alerts=timedelta(seconds=2))
    slack.burst = 1000
    await serve(table(slack))
    model.script(*[done("Looked.")] * 100)
    alerts = [await slack.alert(f"[FIRING:1] host-{number} is down") for number in range(100)]
    await slack.reply(alerts[3], "Folded into this thread: 96 more alerts for trigger alerts.\n")
    await until(lambda: "host-99 is down" in model.requests[-1].text)
    assert all(f"host-{number} is down" in model.requests[-1].text for number in range(3, 100))
    assert [bool(slack.replies(alert)) for alert in alerts] == [True] * 4 + [False] * 96
    assert sum("Folded" in reply.shown for reply in slack.replies(alerts[3])) == 1
    assert len(model.requests) < 10


async def test_alerts_leave_the_last_slot_to_people(serve, slack, model):
    await serve("max_tasks = 2" + table(slack))
    model.script(held := Held(done("First.")), done("Hello."), done("Second."))
    await slack.alert("FIRING one")
    await held.asked.wait()
    await slack.reply(second := await slack.alert("FIRING two"), "leave the last slot to people")
    await slack.reply(await slack.ask("hello"), "Hello.")
    held.release.set()
    await slack.reply(second, "Second.")


async def test_at_the_cap_the_channel_is_told_once(serve, slack, model):
    await serve('standing_daily_tokens = 1\nusers = ["UALICE"]' + table(slack))
    model.script(done("Found."))
    await slack.outcome(await slack.alert("FIRING one"))
    await slack.alert("FIRING two")
    await slack.alert("FIRING three")
    assert (await slack.beginning("Alerts start no tasks for now")).notified == {"UALICE"}
    await slack.reply(await slack.ask("!status"), "Tasks running: none")
    assert (len(slack.beginnings), len(model.requests)) == (1, 1)
