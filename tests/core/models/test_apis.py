import pytest
from aiohttp import web

from tests.fakes.model import DROP, Says, done, error, run
from tests.support import free_port


async def test_passing_failures_are_retried(converse, model, api):
    model.script(error(500), error(429), DROP, error(503, headers={"Retry-After": "1"}), done("at last"))
    assert (await (await converse())("try")).text == "at last"


async def test_retries_end(converse, model):
    model.script(*(error(502, "Overloaded.") for _ in range(20)))
    ending = await (await converse())("try")
    assert ending.text == "The model's server failed (HTTP 502: Overloaded.). I tried 6 times."
    assert len(model.requests) == 6


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        ({"status": 401}, "Check OPENAI_API_KEY"),
        ({"status": 404}, "Check SHELLHAND_MODEL"),
        ({"status": 429, "type": "insufficient_quota"}, "out of credit"),
        ({"status": 429, "code": "project_spend_limit_exceeded"}, "out of credit"),
        ({"status": 400, "message": "Bad tool."}, "Bad tool."),
        ({"status": 400, "type": "exceed_context_size_error"}, "no longer fits"),
        ({"status": 400, "message": "This model's maximum context length is 4096."}, "no longer fits"),
    ],
)
async def test_lasting_failures_are_explained_at_once(converse, model, failure, words):
    model.script(error(**failure))
    ending = await (await converse())("try")
    assert (ending.type, len(model.requests)) == ("failed", 1)
    assert words in ending.text


@pytest.mark.parametrize(("body", "kind"), [("<h1>Sign in</h1>", "text/html"), ("{}", "application/json")])
async def test_a_server_that_is_no_model_is_named(converse, model, api, body, kind):
    model.script(web.Response(text=body, content_type=kind))
    assert "Check OPENAI_BASE_URL" in (await (await converse())("try")).text


async def test_a_server_that_is_down_is_named(converse, variables):
    variables["OPENAI_BASE_URL"] = f"http://127.0.0.1:{free_port()}/v1"
    assert "can't be reached" in (await (await converse())("try")).text


async def test_responses_items_are_replayed_as_they_came(converse, model):
    model.script(Says(text="Looking.") + run("true"), done("ok"))
    await (await converse())("try")
    _, reasoning, message, call, _ = model.requests[-1].items
    assert (reasoning["encrypted_content"], message["phase"], call["name"]) == ("x", "commentary", "run")
    assert model.requests[-1].body["model"] == "gpt-6.2-sol"
    assert model.requests[-1].headers["Authorization"] == "Bearer test-model-key"


async def test_reasoning_that_cannot_be_replayed_is_dropped(converse, model):
    model.script(run("true"), error(400, code="invalid_encrypted_content"), done("ok"))
    assert (await (await converse())("try")).text == "ok"
    assert "reasoning" in model.requests[-2].text
    assert "reasoning" not in model.requests[-1].text


async def test_a_loose_chat_server_is_understood(converse, model, variables):
    variables["SHELLHAND_MODEL_API"] = "chat"
    loose = {"function": {"name": "run", "arguments": {"command": "echo hi"}}}
    model.script(web.json_response({"choices": [{"message": {"tool_calls": [loose]}}]}), done("ok"))
    ending = await (await converse())("try")
    assert model.requests[-1].results == ["hi\n[exit 0]"]
    assert ending.spend.usage.tokens > 300  # It sent no count, so that reply's is an estimate.
