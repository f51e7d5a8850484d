"""What may pass is tried again, and what may not is explained at once."""

from functools import partial

import pytest
import tenacity
from aiohttp import web

from bots.app.models import open_models
from core.errors import ContextOverflowError, ModelError
from core.ports.model import ENVIRONMENT_MODEL, Request, UserTurn
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.tools.registry import AGENT_TOOLSET
from tests.fakes.model import DROP, Says, done, error
from tests.support import free_port

pytestmark = pytest.mark.usefixtures("fake_sandbox")


@pytest.fixture
def ask(model, variables, tune):
    """Sends one request straight to the model that the test's variables name."""
    tune(model_first_retry_seconds=0.0001)

    async def send():
        async with open_models(Settings.parse(variables), Channels.parse("")) as models:
            return await models.get(ENVIRONMENT_MODEL).reply(Request("prompt", [UserTurn("try")], AGENT_TOOLSET.specs))

    return send


@pytest.fixture
def pauses(ask, tune, monkeypatch):
    """Lists the pauses between tries, which take no time."""
    seconds = []

    async def sleep(pause):
        seconds.append(pause)

    tune(model_first_retry_seconds=0.5)
    monkeypatch.setattr(tenacity, "AsyncRetrying", partial(tenacity.AsyncRetrying, sleep=sleep))
    return seconds


async def test_passing_failures_are_retried(ask, model, api):
    model.script(error(500), error(429), DROP, error(503), Says(text="at last"))
    assert (await ask()).text == "at last"


@pytest.mark.parametrize(
    "failure",
    [
        {"status": 200, "code": 502, "message": "overloaded"},
        {"status": 200, "code": "rate_limit_exceeded"},
        {"status": 429, "message": "You exceeded your current quota, please check your plan and billing details."},
        {"status": 429, "message": "Too many tokens, please wait before trying again."},
        {"status": 429, "message": "Rate limit reached on requests per day", "headers": {"Retry-After": "1"}},
        {"status": 400, "code": "tool_use_failed", "failed_generation": "The prompt is too long."},
        {"status": 500, "message": "error parsing tool call: raw='grep \"context length\"'"},
        {"status": 503, "message": "context deadline exceeded"},
    ],
)
async def test_what_only_looks_lasting_is_retried(ask, model, failure, pauses):
    model.script(error(**failure), Says(text="at last"))
    assert (await ask()).text == "at last"


async def test_an_unreadable_reply_is_retried(ask, model, api):
    bodies = [b"<h1>Bad gateway</h1>", b"{}", b"\xff\x00\xfe", b"[" * 100_000, b'{"choices": [1], "output": [1]}']
    model.script(*(web.Response(body=body, content_type="application/json") for body in bodies), Says(text="at last"))
    assert (await ask()).text == "at last"


async def test_pauses_double_unless_the_server_names_a_longer_one(ask, model, pauses):
    model.script(error(500), error(500), error(500))
    model.script(error(503, headers={"Retry-After": "7"}), error(429, headers={"Retry-After": "900"}), done("ok"))
    await ask()
    assert pauses == [pytest.approx(0.875 * longest, abs=0.125 * longest) for longest in (0.5, 1, 2)] + [7, 60]


@pytest.mark.parametrize("headers", [{}, {"Retry-After": "1"}, {"Retry-After": "nan"}])
async def test_the_tries_outlast_a_minute(ask, model, pauses, headers):
    model.script(*(error(429, headers=headers) for _ in range(20)))
    with pytest.raises(ModelError, match="rate limit"):
        await ask()
    assert 65 < sum(pauses) < 100


async def test_retries_end_and_the_thread_is_told(converse, model):
    model.script(*(error(502, "Overloaded.") for _ in range(20)))
    ending = await (await converse())("try")
    assert (ending.type, len(model.requests)) == ("failed", 10)
    assert ending.text == "The model's server failed (HTTP 502: Overloaded.). I tried 10 times."


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        ({"status": 401}, "Check OPENAI_API_KEY"),
        ({"status": 400, "message": "Please pass a valid API key"}, "Check OPENAI_API_KEY"),
        ({"status": 404}, "Check SHELLHAND_MODEL"),
        ({"status": 200, "message": "Unexpected endpoint or method. Returning 200 anyway"}, "ends in /v1"),
        ({"status": 429, "type": "insufficient_quota"}, "out of credit"),
        ({"status": 429, "code": "project_spend_limit_exceeded"}, "out of credit"),
        ({"status": 429, "details": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}, "over its quota"),
        ({"status": 200, "code": 402, "message": "Insufficient credits"}, "out of credit.*Insufficient credits"),
        ({"status": 402, "message": "Prompt tokens limit exceeded"}, "out of credit"),
        ({"status": 400, "code": "content_filter"}, "content filter blocked"),
        ({"status": 403, "message": "It requires moderation. Your input was flagged."}, "content filter blocked"),
        ({"status": 400, "message": "Bad tool."}, "Bad tool."),
        ({"status": 200, "code": 400, "metadata": {"raw": "Bad tool."}}, "Bad tool."),
    ],
)
async def test_lasting_failures_are_explained_at_once(ask, model, failure, words):
    model.script(error(**failure))
    with pytest.raises(ModelError, match=words):
        await ask()
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "failure",
    [
        {"status": 413, "message": "<html>nginx</html>"},
        {"status": 200, "code": "context_length_exceeded"},
        {
            "status": 429,
            "message": "Request too large for gpt-4o on tokens per min (TPM)",
            "code": "rate_limit_exceeded",
        },
        {"status": 500, "message": "Context size has been exceeded."},
        {"status": 400, "message": "PROMPT IS TOO LONG"},
        {"status": 400, "message": "This model's maximum prompt length is 131072 but the request contains 537812"},
        {"status": 400, "message": "Please reduce the length of the messages or completion."},
        {"status": 400, "message": "The number of tokens to keep is greater than the context length"},
        {"status": 400, "message": "Input is too long for requested model."},
        {"status": 400, "message": "prompt token count of 9000 exceeds the limit of 8192"},
        {"status": 400, "message": "Your request exceeded model token limit: 8192"},
        {"status": 400, "message": "Range of input length should be [1, 8192]"},
    ],
)
async def test_each_servers_words_for_an_overflow_are_known(ask, model, failure):
    model.script(error(**failure))
    with pytest.raises(ContextOverflowError):
        await ask()


async def test_an_overflow_that_cannot_be_shortened_ends_the_task_at_once(converse, model):
    model.script(error(400, type="exceed_context_size_error"))
    ending = await (await converse())("try")
    assert (ending.type, len(model.requests)) == ("failed", 1)
    assert "no longer fits" in ending.text


async def test_a_server_that_is_no_model_is_named(ask, model, api):
    model.script(*(web.Response(text="<h1>Sign in</h1>", content_type="text/html") for _ in range(6)))
    with pytest.raises(ModelError, match="Check OPENAI_BASE_URL"):
        await ask()


async def test_a_server_that_is_down_is_named(ask, variables):
    variables["OPENAI_BASE_URL"] = f"http://127.0.0.1:{free_port()}/v1"
    with pytest.raises(ModelError, match="can't be reached"):
        await ask()
