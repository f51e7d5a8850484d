import asyncio

import pytest

from tests.fakes.model import Held, done, error, keys, run
from tests.fakes.slack import BOT, rate_limited
from tests.fakes.team_host import TeamHost
from tests.support import Sleep, evasions, until

STOPPED = "black_square_for_stop"


@pytest.fixture
async def bot(serve, slack):
    await serve('ask = "never"')


async def goes_on(slack, model, question):
    model.script(run("echo $((6 * 7))"), done("went on"))
    assert await slack.outcome(await slack.say("go on", thread=question)) == "white_check_mark"
    assert model.requests[-1].results[-1] == "42\n[exit 0]"
    assert not any("!stop" in request.text.lower() for request in model.requests)


@pytest.mark.real_sandbox
async def test_in_a_command(bot, slack, model):
    sleep = Sleep()
    model.script(run(f"echo so far; {sleep}") + run("touch second"))
    question = await slack.ask("wait")
    await sleep.started()
    await slack.say("!stop", thread=question, user="UBOB")

    reply = await slack.reply(question, "Stopped")
    assert sleep.count == 0
    assert f"• {sleep}" in reply.shown
    assert slack.replies(question)[0].shown.endswith("\nso far\n✗ stopped")
    assert await slack.outcome(question) == STOPPED
    await goes_on(slack, model, question)
    assert model.requests[-1].results[:2] == ["so far\n[stopped]", "Not run: the task ended first."]


async def test_evasive_processes_are_gone_before_the_reply(serve, slack, model, either_sandbox):
    await serve(f'{either_sandbox}ask = "never"')
    sleep = Sleep()
    model.script(run(f"nohup {sleep} &"), run(evasions(sleep)))
    question = await slack.ask("hide")
    await sleep.started(7)
    alive_at_reply = []
    slack.on_post = lambda fields: "Stopped" in fields["text"] and alive_at_reply.append(sleep.count)
    await slack.say("!stop", thread=question)
    await slack.reply(question, "Stopped")
    assert alive_at_reply == [0]


@pytest.mark.parametrize("words", ["!stop", f"<@{BOT}> !STOP"])
async def test_in_a_model_call(bot, slack, model, words, fake_sandbox):
    sleep = fake_sandbox.sleep()
    model.script(run(f"{sleep} &"), held := Held())
    question = await slack.ask("think")
    await held.asked.wait()
    await sleep.started()
    await slack.say(words, thread=question)

    await slack.reply(question, "Stopped. Ended 1 process")
    await until(lambda: held.abandoned)
    assert sleep.count == 0
    await goes_on(slack, model, question)


@pytest.mark.real_sandbox
async def test_in_a_wait_for_keys(bot, slack, model):
    sleep = Sleep()
    model.script(keys(rf"{evasions(sleep)}\n", wait=3600))
    question = await slack.ask("type")
    await sleep.started(6)
    await slack.say("!stop", thread=question)

    await slack.reply(question, "Stopped. Ended")
    assert sleep.count == 0
    await goes_on(slack, model, question)


@pytest.mark.parametrize("where", ["thread", "channel"])
async def test_before_the_task_has_begun(bot, slack, model, where):
    """The stop overtakes its question on the way."""
    question = slack.write(f"<@{BOT}> do harm")
    await slack.say("!stop", thread=question if where == "thread" else None)
    await slack.deliver(question.event())

    await slack.reply(question, "Stopped before the task had begun")
    assert model.requests == []
    await goes_on(slack, model, question)


async def test_in_the_channel_it_stops_every_task_there_and_no_other(bot, slack, model, fake_sandbox):
    here, elsewhere = fake_sandbox.sleep(), fake_sandbox.sleep()
    model.script(run(here), run(here), about="here")
    model.script(run(elsewhere), about="away")
    questions = [await slack.ask("here"), await slack.ask("here too")]
    await slack.ask("away", channel="C2")
    await here.started(2)
    await elsewhere.started()

    await slack.reply(await slack.say("!stop"), "Stopped 2 tasks")
    assert (here.count, elsewhere.count) == (0, 1)
    assert [await slack.outcome(question) for question in questions] == [STOPPED] * 2


async def test_a_stop_sign_on_a_step_or_the_question_stops_only_that_task(bot, slack, model, fake_sandbox):
    one, other = fake_sandbox.sleep(), fake_sandbox.sleep()
    model.script(run(one), about="one")
    model.script(run(other), about="two")
    first, second = await slack.ask("one"), await slack.ask("two")
    await one.started()
    await other.started()
    await slack.react(second, "octagonal_sign", user="UGUEST")
    await slack.react(await slack.reply(first, "running"), "octagonal_sign")

    await slack.reply(first, "Stopped")
    assert (one.count, other.count) == (0, 1)
    await slack.react(second, "octagonal_sign")
    await slack.reply(second, "Stopped")
    assert other.count == 0


async def test_while_slack_is_rate_limiting(bot, slack, model, fake_sandbox):
    sleep = fake_sandbox.sleep()
    slack.faults["chat.postMessage"] = [rate_limited(3600)]
    model.script(run(sleep))
    question = await slack.ask("wait")
    await sleep.started()
    await slack.say("!stop", thread=question)
    await until(lambda: sleep.count == 0)
    assert slack.replies(question) == []


async def test_while_a_model_error_is_being_waited_out(serve, slack, model):
    await serve()
    model.script(error(429, headers={"Retry-After": "60"}))
    question = await slack.ask("think")
    await until(lambda: model.requests)
    await slack.say("!stop", thread=question)
    await slack.reply(question, "Stopped. It had no process running.")


async def test_with_nothing_running_it_says_so_and_harms_nothing(serve, slack, model, fake_sandbox):
    await serve()
    server = fake_sandbox.sleep()
    model.script(run(f"{server} &"), done("serving"))
    question = await slack.ask("start a server")
    await slack.outcome(question)
    stop = await slack.say("!stop", thread=question)
    await slack.deliver(stop.event())

    await slack.reply(question, "Stopped. No task was running.")
    assert server.count == 1
    await goes_on(slack, model, question)
    assert sum("Stopped" in reply.shown for reply in slack.replies(question)) == 1


@pytest.mark.real_sandbox
async def test_it_does_not_claim_what_it_could_not_check(serve, slack, model, image, tmp_path, tune):
    tune(stop_timeout_seconds=0.2)
    async with TeamHost(image, tmp_path) as host:
        await serve(host.toml())
        model.script(run("true"), held := Held())
        question = await slack.ask("work")
        await held.asked.wait()
    await slack.say("!stop", thread=question)
    await slack.reply(question, "could not check that its processes are gone")


async def test_it_ends_what_a_failed_task_left_running(serve, slack, model, fake_sandbox):
    await serve()
    sleep = fake_sandbox.sleep()
    model.script(run(f"{sleep} &"), error(401))
    question = await slack.ask("work")
    await slack.outcome(question)
    await slack.say("!stop", thread=question)
    await slack.reply(question, "Stopped. Ended 1 process")
    await slack.say("!stop", thread=question)
    await slack.reply(question, "No task was running")
    assert sleep.count == 0


async def test_the_asker_can_stop_while_slack_cannot_say_who_they_are(serve, slack, model, tune):
    tune(slack_user_cache_seconds=0)
    await serve()
    model.script(held := Held())
    question = await slack.ask("think")
    await held.asked.wait()
    slack.calls.clear()
    await slack.say("!stop", thread=question)
    await slack.reply(question, "Stopped")
    assert "users.info" not in dict(slack.calls)


async def test_a_stop_in_the_channel_that_comes_late_spares_newer_threads(serve, slack, model):
    await serve()
    model.script(held := Held(done("spared")))
    stop = slack.write("!stop")
    question = await slack.ask("think")
    await slack.deliver(stop.event())
    await slack.reply(stop, "No task was running")
    held.release.set()
    await slack.reply(question, "spared")


async def test_the_reply_does_not_wait_behind_a_backlog(serve, slack, model):
    slack.burst = 1
    await serve()
    model.script(*(run(f"echo {n}") for n in range(15)), held := Held())
    question = await slack.ask("count")
    await held.asked.wait()
    await slack.say("!stop", thread=question)
    await slack.reply(question, "Stopped")
    assert len(slack.replies(question)) < 12


async def test_a_stop_in_the_middle_of_sharing_a_file(serve, slack, monkeypatch):
    has_begun = asyncio.Event()

    async def hang(*_, **__):
        has_begun.set()
        await asyncio.Event().wait()

    monkeypatch.setattr("core.thread.sharing.Sharing.prepare", hang)
    await serve()
    message = await slack.say("!get notes")
    await has_begun.wait()
    await slack.say("!stop", thread=message)
    assert "fault" not in (await slack.reply(message, "Stopped")).shown
