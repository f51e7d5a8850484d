"""Slack behind proxies and firewalls, and a shutdown in the middle of an event."""

import asyncio
import signal
from pathlib import Path

import pytest
from aiohttp import web

from bots.slack.bot import SlackBot
from bots.slack.manifest import SCOPES
from core.errors import ChatUnavailableError
from core.settings.environment import Settings
from tests.fakes.model import done, run
from tests.fakes.proxy import CompanyProxy
from tests.fakes.slack import BOT
from tests.support import until


def page(status, text="<h1>Blocked</h1>", content_type="text/html"):
    return web.Response(status=status, text=text, content_type=content_type)


async def check(variables):
    return await SlackBot(Settings.parse(variables)).check()


async def test_a_step_with_wide_characters_is_edited_in_place(serve, slack, model, fake_sandbox):
    await serve()
    model.script(run(f"{(sleep := fake_sandbox.sleep())}; echo {'日' * 1500}"), done("ok"))
    step = await slack.reply(question := await slack.ask("go"), "running")
    await sleep.end()
    await slack.outcome(question)
    assert step.shown.endswith("✓ exit 0")
    assert step.fields["text"].endswith("✓ exit 0")
    assert len(slack.replies(question)) == 2


@pytest.mark.parametrize(
    "reply",
    [(403,), (200,), (200, "Blocked", "text/plain"), (403, '{"error": "Forbidden"}', "application/json")],
    ids=str,
)
async def test_an_answer_that_is_not_slacks_is_an_outage(serve, slack, model, reply):
    await serve()
    model.script(done("kept"))
    slack.faults["chat.postMessage"] = [page(*reply)]
    question = await slack.ask("go")
    assert await slack.outcome(question) == "white_check_mark"
    assert [each.shown for each in slack.replies(question)] == ["Answer\nkept"]


@pytest.mark.parametrize("status", [200, 403])
async def test_a_page_in_place_of_an_upload_is_an_outage(slack, client, status):
    slack.faults["upload"] = [page(status)]
    with pytest.raises(ChatUnavailableError, match="not Slack's"):
        await client.files_upload_v2(channel="C1", thread_ts="1.0", filename="a.txt", content=b"a")


async def test_a_page_in_place_of_a_profile_does_not_make_a_stranger_of_its_owner(serve, slack, model):
    await serve()
    model.script(done("heard"))
    slack.faults["users.info"] = [page(403)]
    question = slack.write(f"<@{BOT}> go")
    await slack.send(question.event())
    await until(lambda: not slack.faults["users.info"])
    await slack.announce(question)
    await slack.reply(question, "heard")


async def test_doctor_names_the_host_whose_socket_is_blocked(slack, variables):
    slack.accepts_sockets = False
    with pytest.raises(ChatUnavailableError, match=r"WebSocket at 127\.0\.0\.1 .*HTTP 503"):
        await check(variables)


async def test_doctor_waits_for_the_greeting_and_acknowledges_nothing(slack, variables):
    slack.greets = False
    checking = asyncio.create_task(check(variables))
    await slack.send(slack.write(f"<@{BOT}> go").event())
    await slack.drop_sockets()
    with pytest.raises(ChatUnavailableError, match="before its greeting"):
        await checking
    assert not slack.acked


async def test_doctor_passes_an_app_without_the_optional_scopes(slack, variables):
    slack.scopes = list(SCOPES)
    assert "are right for Test team. With channels:read" in await check(variables)


async def test_a_socket_that_failed_is_tried_at_a_new_address(serve, slack, model, monkeypatch, capfd):
    monkeypatch.setattr("bots.slack.socket_mode._PING_SECONDS", 0.5)
    slack.accepts_sockets = False
    starting = asyncio.create_task(serve())
    await until(lambda: "WebSocket at 127.0.0.1" in capfd.readouterr().err)
    slack.accepts_sockets = True
    await starting
    model.script(done("heard"))
    await slack.reply(await slack.ask("go"), "heard")


@pytest.fixture
async def proxy(stack, tmp_path, monkeypatch):
    proxy = await stack.enter_async_context(CompanyProxy(tmp_path, password="s3cret"))
    proxy.apply(monkeypatch)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return proxy


async def test_calls_the_socket_and_files_all_go_through_the_proxy(serve, slack, model, variables, proxy):
    slack.origin = proxy.publish("slack.test", slack)
    variables |= slack.variables
    await check(variables)
    await serve()
    model.script(done("seen"))
    await slack.reply(await slack.ask("look", files={"a.txt": b"a"}), "seen")
    assert len(slack.fetched) == 1


async def test_an_upload_goes_by_the_rule_for_its_own_host(slack, proxy, client):
    slack.origin = proxy.publish("files.slack.test", slack)
    await client.files_upload_v2(channel="C1", thread_ts="1.0", filename="a.txt", content=b"a")
    assert slack.messages[0].file == ("a.txt", b"a")
    assert set(proxy.hosts) == {"files.slack.test"}


async def test_no_proxy_is_obeyed(slack, variables, proxy):
    await check(variables)
    assert not proxy.requests


async def test_a_proxy_that_refuses_the_socket_is_named_without_its_password(slack, variables, proxy):
    slack.origin = "https://wss.slack.test"
    with pytest.raises(ChatUnavailableError, match=r"the proxy .* refused wss\.slack\.test") as failure:
        await check(variables)
    assert "s3cret" not in str(failure.value)


@pytest.mark.slow
async def test_a_shutdown_in_the_middle_of_events_is_quiet_and_loses_nothing(launch, slack, model, image):
    Path("shellhand.toml").write_text("[defaults]\nmessages_per_minute = 1000")
    bot = await (await launch("serve")).ready()
    slack.burst = 1000
    commands = [slack.write("!help") for _ in range(60)]
    envelopes = [await slack.send(command.event()) for command in commands]
    await until(lambda: slack.acked, every=0)
    bot.process.send_signal(signal.SIGTERM)
    assert (await bot.ended()).status == 0  # This also fails for a traceback.

    await (await launch("serve")).ready()
    for command, envelope in zip(commands, envelopes, strict=True):
        if envelope not in slack.acked:
            await slack.announce(command)
        await slack.reply(command, "!stop")


@pytest.mark.slow
async def test_an_event_that_hangs_does_not_hold_up_a_shutdown(launch, slack, model, image):
    bot = await (await launch("serve")).ready()
    slack.delays["users.info"] = 3600
    await slack.send(slack.write(f"<@{BOT}> go").event())
    await until(lambda: any(method == "users.info" for method, _ in slack.calls))
    bot.process.send_signal(signal.SIGTERM)
    assert (await bot.ended()).status == 0
    assert not slack.acked
