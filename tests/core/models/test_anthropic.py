"""What is particular to the Messages API. test_servers.py has it go through the suite of all servers."""

from pathlib import Path

import pytest
from aiohttp import web

from core.errors import SettingsError
from core.settings.environment import Settings
from core.settings.model_access import environment_model
from tests.fakes.anthropic import blocks_in, message_start, overloaded, prompt_blocks, refuse, stream
from tests.fakes.model import DROP, Says, call, done, run
from tests.fakes.model_servers import THINKING
from tests.fakes.proxy import CompanyProxy

pytestmark = pytest.mark.usefixtures("fake_sandbox", "claude")

THOUGHTS = ("thinking", "redacted_thinking")


def failing_stream(kind, message):
    return stream(message_start(), {"type": "error", "error": {"type": kind, "message": message}})


@pytest.mark.parametrize(
    ("given", "api", "name"),
    [
        ({}, "anthropic", "claude-sonnet-5-6"),
        ({"OPENAI_API_KEY": "o"}, "responses", "gpt-6.2-sol"),
        ({"OPENAI_API_KEY": "o", "SHELLHAND_MODEL_API": "Anthropic"}, "anthropic", "claude-sonnet-5-6"),
        ({"OPENAI_API_KEY": "o", "SHELLHAND_MODEL": "claude-opus-5-6"}, "anthropic", "claude-opus-5-6"),
        ({"OPENAI_BASE_URL": "http://gateway/v1", "SHELLHAND_MODEL": "claude-opus-5-6"}, "chat", "claude-opus-5-6"),
    ],
)
def test_its_key_is_used_where_nothing_names_another_server(given, api, name):
    access = environment_model(Settings.parse({"ANTHROPIC_API_KEY": "a", **given}))
    assert (access.api, access.name, access.key == "a") == (api, name, api == "anthropic")


def test_the_api_needs_a_key_or_an_address():
    with pytest.raises(SettingsError, match="set ANTHROPIC_API_KEY"):
        Settings.parse({"OPENAI_API_KEY": "o", "SHELLHAND_MODEL_API": "anthropic"})


@pytest.mark.parametrize("path", ["/v1", "/v1/", "/v1/messages"])
async def test_an_address_may_have_the_apis_own_path(converse, model, variables, path):
    variables["ANTHROPIC_BASE_URL"] += path
    model.script(done("ok"))
    assert (await (await converse())("go")).text == "ok"
    assert model.requests[0].headers["x-api-key"] == variables["ANTHROPIC_API_KEY"]


async def test_thinking_goes_back_whole_also_in_a_follow_up(converse, model):
    say = await converse()
    model.script(Says(text="Looking.") + run("echo one") + run("echo two"), done("one"), Says(text="two"))
    assert [(await say("go")).text for _ in range(2)] == ["one", "two"]
    assert [block.get("thinking") for block in blocks_in(model.requests[-1], *THOUGHTS)] == [THINKING, "", None] * 2
    assert len(model.requests) == 3


async def test_thinking_from_before_a_change_is_left_out_and_later_thinking_kept(converse, model):
    say = await converse()
    model.script(run("echo one"), done("one"), run("echo two"), done("two"))
    await say("go")
    await say("!remember Be brief")
    await say("again")
    assert [len(blocks_in(seen, *THOUGHTS)) for seen in model.requests] == [0, 3, 0, 3]


async def test_thinking_that_is_refused_all_the_same_costs_one_refusal(converse, model, claude):
    sign = claude._sign

    def forget_the_signatures(_seen):
        claude._sign = lambda *arguments: sign(*arguments)[::-1]
        return run("echo two")

    model.script(run("echo one"), forget_the_signatures, run("echo three"), done("ok"))
    assert (await (await converse())("go")).text == "ok"
    assert [len(blocks_in(seen, *THOUGHTS)) for seen in model.requests] == [0, 3, 6, 0, 3]


async def test_each_request_reads_all_of_the_last_from_the_cache_and_is_priced_so(converse, model):
    many = sum((run(f"echo {number}") for number in range(15)), Says())
    model.script(many, done("ok"))
    usage = (await (await converse())("go")).spend.usage
    first, second = (10 * len(prompt_blocks(seen.body)) for seen in model.requests)
    assert (usage.cached_tokens, usage.cache_write_tokens) == (first, second)
    assert usage.input_tokens == first + second + 6
    # The list prices are $2 for input, $0.10 for a read, $2.50 for a write and $10 for output.
    assert usage.dollars == pytest.approx((6 * 2 + first * 0.1 + second * 2.5 + 20 * 10) / 10**6)


async def test_passing_failures_are_tried_again(converse, model):
    failures = [overloaded(), failing_stream("overloaded_error", "Overloaded"), failing_stream("api_error", "Internal")]
    failures += [refuse(429, "This request would exceed your rate limit"), stream(message_start())]
    model.script(*failures, DROP, done("ok"))
    assert (await (await converse())("go")).text == "ok"


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        (lambda: refuse(401, "invalid x-api-key"), "Check ANTHROPIC_API_KEY"),
        (lambda: refuse(400, "Your credit balance is too low to access the Anthropic API."), "billing"),
        (lambda: refuse(400, "You have reached your specified API usage limits."), "billing"),
        (lambda: refuse(404, "model: claude-nonesuch"), "ANTHROPIC_BASE_URL"),
        (lambda: failing_stream("invalid_request_error", "Output blocked"), "Output blocked"),
    ],
)
async def test_a_lasting_failure_ends_the_task_at_once(converse, model, failure, advice):
    model.script(failure())
    assert advice in (await (await converse())("go")).text
    assert len(model.requests) == 1


async def test_a_page_in_place_of_a_reply_names_the_address(converse, model):
    model.script(*(web.Response(text="<html>Sign in</html>") for _ in range(6)))
    assert "can't be read. Check ANTHROPIC_BASE_URL" in (await (await converse())("go")).text


@pytest.mark.parametrize("reason", ["max_tokens", "refusal", "model_context_window_exceeded", "a_new_reason"])
async def test_no_call_of_a_reply_that_ended_early_is_run(converse, model, fake_sandbox, reason):
    model.script(run("echo one"), Says(run("touch early").calls, stop_reason=reason), done("ok"))
    assert (await (await converse())("go")).text == "ok"
    assert "/root/early" not in fake_sandbox.get("console:test").files


async def test_a_call_with_broken_json_is_asked_for_again(converse, model):
    model.script(call("run", '{"command": nonsense}'), done("ok"))
    assert (await (await converse())("go")).text == "ok"


async def test_its_key_stays_out_of_sandboxes_only_while_it_is_the_bots(converse, variables):
    with pytest.raises(SettingsError, match="own secret"):
        await converse('env = ["ANTHROPIC_API_KEY"]')
    variables["OPENAI_API_KEY"] = "another"
    await converse('env = ["ANTHROPIC_API_KEY"]')


async def test_it_is_reached_through_the_companys_proxy(converse, model, variables, stack, monkeypatch):
    proxy = await stack.enter_async_context(CompanyProxy(Path.cwd(), password="sesame-42"))
    variables["ANTHROPIC_BASE_URL"] = proxy.publish("model.test", model)
    proxy.apply(monkeypatch)
    model.script(done("ok"))
    assert (await (await converse())("go")).text == "ok"
