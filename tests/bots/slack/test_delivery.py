import json
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from slack_sdk.signature import SignatureVerifier

from tests.fakes.model import done, run
from tests.fakes.slack import BOT, payload, rate_limited, refusal
from tests.support import Sleep, free_port, until

APPEND = run("echo line >> n.txt; cat n.txt")


async def ran_once(slack, model, question):
    await slack.outcome(question)
    await slack.reply(await slack.say("!status"), "Tasks running: none")
    assert [reply.shown for reply in slack.replies(question)] == [
        "$ echo line >> n.txt; cat n.txt\nline\n✓ exit 0",
        "Answer\nappended",
    ]
    assert [request.said for request in model.requests] == [["alice: append"]] * 2


@pytest.mark.parametrize(
    "kinds", [["message", "app_mention"], ["app_mention", "message"], ["app_mention"], ["message"] * 3]
)
async def test_a_message_delivered_in_several_copies_runs_once(serve, slack, model, kinds):
    await serve()
    model.script(APPEND, done("appended"))
    question = slack.write(f"<@{BOT}> append")
    envelopes = {await slack.send(question.event(kind)) for kind in kinds}
    await until(lambda: envelopes <= slack.acked)
    await ran_once(slack, model, question)


async def test_a_message_sent_again_after_a_dropped_socket_runs_once(serve, slack, model):
    await serve()
    model.script(APPEND, done("appended"))
    question = slack.write(f"<@{BOT}> append")
    await slack.send(question.event())
    await slack.drop_sockets()
    await slack.deliver(question.event())
    await ran_once(slack, model, question)


async def test_a_message_is_stored_before_it_is_acknowledged(serve, slack, model, tmp_path):
    await serve()
    model.script(done("ok"))
    with closing(sqlite3.connect(tmp_path / "home/shellhand.db", isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")  # Nothing can be stored now.
        envelope = await slack.send(slack.write(f"<@{BOT}> hello").event())
        await slack.deliver({"type": "team_join"})
        await until(lambda: any(method == "users.info" for method, _ in slack.calls))
        assert envelope not in slack.acked
        database.execute("ROLLBACK")
        await until(lambda: envelope in slack.acked)
        assert database.execute("SELECT count(*) FROM events WHERE type = 'message'").fetchone() == (1,)


async def test_a_message_that_could_not_be_checked_is_left_for_slack_to_send_again(serve, slack, model):
    await serve()
    model.script(APPEND, done("appended"))
    slack.faults["users.info"] = [web.Response(status=503)]
    question = slack.write(f"<@{BOT}> append")
    envelope = await slack.send(question.event())
    await slack.deliver(question.event())
    await ran_once(slack, model, question)
    assert envelope not in slack.acked


async def test_refusals_jam_nothing(serve, slack, model, fake_sandbox):
    await serve()
    slack.faults["reactions.add"] = [refusal("missing_scope")]
    slack.faults["chat.update"] = [refusal("message_not_found")]
    slack.faults["chat.postMessage"] = [None, None, refusal("invalid_blocks")]
    model.script(run(f"{(sleep := fake_sandbox.sleep())}; echo $((6 * 7))"), done("*plain* <b>"))
    await slack.reply(question := await slack.ask("go"), "running")
    await sleep.end()
    await slack.outcome(question)
    _, result, answer = slack.replies(question)
    assert result.shown.endswith("42\n✓ exit 0")
    assert answer.shown == "*plain* &lt;b&gt;"


@pytest.mark.slow
async def test_it_hears_again_after_a_reconnect_and_is_unhealthy_until_then(serve, slack, model, variables):
    variables["PORT"] = str(free_port())
    await serve()

    async def health_is(status):
        async with aiohttp.request("GET", f"http://127.0.0.1:{variables['PORT']}/healthz") as response:
            return response.status == status

    assert await health_is(200)
    slack.accepts_sockets = False
    await slack.drop_sockets()
    await until(lambda: health_is(503), every=0.1)
    slack.accepts_sockets = True
    await until(lambda: health_is(200), every=0.1)
    model.script(done("still here"))
    await slack.reply(await slack.ask("there?"), "still here")


async def test_http_events_need_a_fresh_and_true_signature(serve, slack, model, variables):
    del variables["SLACK_APP_TOKEN"]
    variables |= {"SLACK_SIGNING_SECRET": "signing-secret", "PORT": str(free_port())}
    await serve()

    async def post(body, secret="signing-secret", age=0):
        body, stamp = body if isinstance(body, str) else json.dumps(body), str(int(time.time()) - age)
        signature = SignatureVerifier(secret).generate_signature(timestamp=stamp, body=body)
        headers = {"X-Slack-Request-Timestamp": stamp, "X-Slack-Signature": signature}
        url = f"http://127.0.0.1:{variables['PORT']}/slack/events"
        async with aiohttp.request("POST", url, data=body, headers=headers) as response:
            return response.status, await response.text()

    assert "abc" in (await post({"type": "url_verification", "challenge": "abc"}))[1]
    forged = payload(slack.write(f"<@{BOT}> forged").event())
    slack.messages.clear()  # Slack itself never had that message, so reading back does not find it.
    assert (await post(forged, secret="guess"))[0] == 401
    assert (await post(forged, age=600))[0] == 401
    assert (await post("{broken", secret="guess"))[0] in (400, 401)

    model.script(APPEND, done("appended"))
    question = slack.write(f"<@{BOT}> append")
    assert [(await post(payload(question.event())))[0] for _ in range(2)] == [200, 200]
    await slack.outcome(question)
    assert [request.said for request in model.requests] == [["alice: append"]] * 2


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
async def test_a_restart_joins_the_running_command(launch, slack, model, image, ending, status):
    Path("shellhand.toml").write_text('[defaults]\nask = "never"')
    bot, sleep = await (await launch("serve")).ready(), Sleep()
    model.script(run(f"echo line >> n.txt; {sleep} & wait; cat n.txt"), done("appended"), about="append")
    model.script(run(f"pkill -xf '{sleep}'"), done("ok"), about="release")
    question = await slack.ask("append")
    await slack.reply(question, "running")
    await sleep.started()
    bot.process.send_signal(ending)
    assert (await bot.ended()).status == status

    await (await launch()).ready()
    await slack.deliver(question.event())
    await slack.ask("release")
    await slack.outcome(question)
    step, answer = slack.replies(question)
    assert step.shown.endswith("\nline\n✓ exit 0")
    assert "line\nline" not in step.shown
    assert answer.shown == "Answer\nappended"


async def test_a_reply_that_overtakes_its_question_is_not_lost(serve, slack, model):
    await serve()
    model.script(done("ok"))
    question = slack.write(f"<@{BOT}> clean up")
    await slack.say("but keep the logs", thread=question)
    await slack.deliver(question.event())
    await slack.outcome(question)
    assert model.requests[0].said == ["alice: clean up", "alice: but keep the logs"]


async def test_a_rate_limit_on_reactions_holds_up_no_message(serve, slack, model):
    await serve()
    slack.faults["reactions.add"] = [rate_limited(3600)]
    model.script(done("prompt"))
    await slack.reply(await slack.ask("hi"), "prompt")


@pytest.mark.parametrize(("fault", "words"), [("redirect", "own file host"), ("scope", "needs the files:read scope")])
async def test_the_token_follows_no_redirect_and_a_sign_in_page_is_no_file(serve, slack, model, fault, words):
    await serve()
    model.script(done("sorry"))
    question = slack.write(f"<@{BOT}> look", files={"a.csv": b"1"})
    if fault == "redirect":
        slack.attachment(question)["url_private_download"] += f"?to={model.url}"
    else:
        slack.scopes.remove("files:read")
    await slack.announce(question)
    await slack.reply(question, words)
