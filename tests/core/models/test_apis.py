from functools import partial

import pytest
import tenacity
from aiohttp import web

from core.errors import ModelError
from core.models.api import connect
from core.models.chat_completions import ChatCompletionsModel
from core.models.responses import ResponsesModel
from core.ports.model import Request, UserTurn
from core.tools.registry import AGENT_TOOLSET
from tests.fakes.model import DROP, Says, done, error, run
from tests.support import free_port

pytestmark = pytest.mark.usefixtures("fake_sandbox")

APIS = {"responses": ResponsesModel, "chat": ChatCompletionsModel}


@pytest.fixture
def ask(model, variables, tune):
    """Sends one request straight to the API that the test's variables name."""
    tune(model_first_retry_seconds=0.001)

    async def send():
        async with connect(variables["OPENAI_BASE_URL"], "key") as client:
            api = APIS[variables["SHELLHAND_MODEL_API"]](client, "model")
            return await api.reply(Request("prompt", [UserTurn("try")], AGENT_TOOLSET.specs))

    return send


async def test_passing_failures_are_retried(ask, model, api):
    model.script(error(500), error(429), DROP, error(503), Says(text="at last"))
    assert (await ask()).text == "at last"


async def test_pauses_double_unless_the_server_names_one(ask, model, tune, monkeypatch):
    pauses = []

    async def sleep(seconds):
        pauses.append(seconds)

    tune(model_first_retry_seconds=1)
    monkeypatch.setattr("core.models.api.tenacity.retry", partial(tenacity.retry, sleep=sleep))
    model.script(error(500), error(500), error(500))
    model.script(error(503, headers={"Retry-After": "7"}), error(429, headers={"Retry-After": "900"}), done("ok"))
    await ask()
    assert pauses == [pytest.approx(0.875 * longest, abs=0.125 * longest) for longest in (1, 2, 4)] + [7, 60]


async def test_retries_end_and_the_thread_is_told(converse, model):
    model.script(*(error(502, "Overloaded.") for _ in range(20)))
    ending = await (await converse())("try")
    assert (ending.type, len(model.requests)) == ("failed", 6)
    assert ending.text == "The model's server failed (HTTP 502: Overloaded.). I tried 6 times."


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        ({"status": 401}, "Check OPENAI_API_KEY"),
        ({"status": 404}, "Check SHELLHAND_MODEL"),
        ({"status": 429, "type": "insufficient_quota"}, "out of credit"),
        ({"status": 429, "code": "project_spend_limit_exceeded"}, "out of credit"),
        ({"status": 400, "message": "Bad tool."}, "Bad tool."),
    ],
)
async def test_lasting_failures_are_explained_at_once(ask, model, failure, words):
    model.script(error(**failure))
    with pytest.raises(ModelError, match=words):
        await ask()
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "failure", [{"type": "exceed_context_size_error"}, {"message": "This model's maximum context length is 4096."}]
)
async def test_an_overflow_that_cannot_be_shortened_ends_the_task_at_once(converse, model, failure):
    model.script(error(400, **failure))
    ending = await (await converse())("try")
    assert (ending.type, len(model.requests)) == ("failed", 1)
    assert "no longer fits" in ending.text


@pytest.mark.parametrize(("body", "kind"), [("<h1>Sign in</h1>", "text/html"), ("{}", "application/json")])
async def test_a_server_that_is_no_model_is_named(ask, model, api, body, kind):
    model.script(web.Response(text=body, content_type=kind))
    with pytest.raises(ModelError, match="Check OPENAI_BASE_URL"):
        await ask()


async def test_a_server_that_is_down_is_named(ask, variables):
    variables["OPENAI_BASE_URL"] = f"http://127.0.0.1:{free_port()}/v1"
    with pytest.raises(ModelError, match="can't be reached"):
        await ask()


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
