"""Servers word and wrap things in their own ways, and none of them may cost a thread its history or its answer."""

import json

import pytest
from aiohttp import web

from core.errors import ContextOverflowError, ModelError
from core.models.refusals import RefusalError, TransientError
from core.models.thoughts import without_leading_thinking
from core.settings.model_access import SettingNames
from tests.fakes.model import Says, done, error, run
from tests.fakes.model_servers import THINKING, DeepSeek, replies_in

pytestmark = pytest.mark.usefixtures("fake_sandbox")


@pytest.fixture
def start(converse, variables, tune):
    tune(model_first_retry_seconds=0.0001)

    async def start(api="chat"):
        variables["SHELLHAND_MODEL_API"] = api
        return await converse()

    return start


def stream(*events):
    lines = [": waiting", *(f"data: {json.dumps(event)}" for event in events), "data: [DONE]"]
    return web.Response(text="\r\n\r\n".join(lines), content_type="text/event-stream")


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def test_a_refusal_is_told_by_its_words():
    kinds = {
        (422, "`inputs` must have less than 4096 tokens. Given: 5000"): ContextOverflowError,
        (400, "max_tokens must be at least 1, got -53."): ContextOverflowError,
        (400, "Request payload size exceeds the limit: 20971520 bytes."): ContextOverflowError,
        (400, "Invalid 'messages[1].content': string too long."): ContextOverflowError,
        (400, "Request body too large for gpt-4o model. Max size: 8000 tokens."): ContextOverflowError,
        (400, "Total tokens of image and text exceed max message tokens"): ContextOverflowError,
        (400, "Your request has 9000 tokens, which is over the limit"): ContextOverflowError,
        (400, "We take 8,192 tokens, and you sent 9,000."): ContextOverflowError,
        (500, "The worker died after 1500 tokens."): TransientError,
        (503, "Too many tokens, please wait before trying again."): TransientError,
        (400, "ThrottlingException: Too many tokens"): TransientError,
        (None, "Tokens per minute limit exceeded - too many tokens processed."): TransientError,
        (504, "Timeout reading input: deadline exceeded"): TransientError,
        (503, "Loading model with context size 8192"): TransientError,
        (403, "Rate limit exceeded, retry in 20s"): TransientError,
        (429, "You are limited to 60 requests per minute and 1000 per day"): TransientError,
        (400, "Model reloaded."): TransientError,
        (401, "Your token limit has been reached"): ModelError,
        (400, "Failed to load model: no memory for context length 32768"): ModelError,
    }
    assert {
        (status, words): type(RefusalError(words, status).explain(SettingNames(), has_pictures=False))
        for status, words in kinds
    } == kinds


def test_a_request_that_a_refusal_quotes_is_not_the_servers_words():
    refusal = RefusalError({"detail": [{"msg": "Field required", "input": "what is a context window?"}]}, 422)
    assert type(refusal.explain(SettingNames(), has_pictures=False)) is ModelError


@pytest.mark.parametrize(
    "body",
    [
        {"code": 401, "msg": "It has run out."},
        {"choices": None, "base_resp": {"status_code": 1008, "status_msg": "insufficient balance. It has run out."}},
    ],
)
async def test_an_error_in_another_envelope_is_shown(start, model, body):
    model.script(web.json_response(body))
    assert ("It has run out." in (await (await start())("go")).text, len(model.requests)) == (True, 1)


async def test_a_stream_that_nobody_asked_for_is_read(start, model):
    opening = {"index": 0, "id": "a", "function": {"name": "run", "arguments": '{"command": '}}
    rest = {"index": 0, "id": "a", "function": {"name": None, "arguments": '"echo one"}'}}
    model.script(
        stream(chunk(content="Half of")),
        stream(chunk(content="Half of"), {"error": {"code": 502}}),
        stream(chunk(reasoning_content="Hm."), chunk(tool_calls=[opening]), chunk("tool_calls", tool_calls=[rest])),
        stream(chunk(content="All "), chunk("stop", content="of it."), {"choices": [], "usage": {"prompt_tokens": 9}}),
    )
    assert (await (await start())("go")).text == "All of it."
    last = model.requests[-1]
    assert (last.results[0][:3], replies_in(last)[0]["reasoning_content"]) == ("one", "Hm.")


async def test_a_whole_reply_in_the_frame_of_a_stream_is_read(start, model):
    response = {"status": "completed", "output": [{"type": "message", "role": "assistant", "content": "ok"}]}
    model.script(stream({"type": "response.created", "response": {}}, {"response": response}))
    model.script(web.Response(text=f"\ufeff{json.dumps(response)}data: [DONE]"))
    say = await start("responses")
    assert ([(await say("go")).text for _ in range(2)], len(model.requests)) == (["ok", "ok"], 2)


async def test_a_passing_error_that_names_a_parameter_teaches_nothing(start, model):
    model.script(error(500, "You can retry. Please include the request ID in your email."), run("echo one"), done("ok"))
    await (await start("responses"))("go")
    assert "include" in model.requests[-1].body


@pytest.mark.parametrize("status", [429, 500])
async def test_a_passing_error_that_names_reasoning_teaches_nothing(start, model, status):
    model.profile = DeepSeek()
    model.script(run("echo one"), error(status, "No reasoning_content came."), run("echo two"), done("ok"))
    await (await start())("go")
    assert replies_in(model.requests[-1])[0]["reasoning_content"] == THINKING


async def test_an_overflow_that_no_cut_cures_leaves_the_history_whole(start, model):
    say = await start()
    model.script(run("echo one"), done("First."), done("Second."), done("Third."))
    await say("remember the blue door " * 40)
    await say("and the red one " * 50)
    before = model.requests[-1].items
    model.context_limit = 1
    assert "no longer fits" in (await say("more")).text
    model.context_limit = None
    await say("again")
    assert model.requests[-1].items[: len(before)] == before


async def test_a_call_that_the_server_left_in_the_text_is_no_answer(start, model):
    shown = "It writes:\n```\n<tool_call>\n```"
    model.script(Says(text='Looking.\n<tool_call>\n{"name": "run"}\n</tool_call>'), Says(text=shown))
    assert (await (await start())("go")).text == shown


def test_only_the_thinking_before_an_answer_is_dropped():
    answers = {
        "They say \"hi\". I'll answer.</think>It's fine.": "It's fine.",
        "I could use cat <<EOF here.\n</think>Done.": "Done.",
        "<think>Hm.</think>Qwen puts it between <think> and </think>.": "Qwen puts it between <think> and </think>.",
        "<|channel>thought\nHm.<channel|>Done.": "Done.",
        "analysisThey want it.assistantfinalDone.": "Done.",
        "analysisTool is missing": "analysisTool is missing",
        "Strip `</think>` from it.": "Strip `</think>` from it.",
    }
    assert {text: without_leading_thinking(text) for text in answers} == answers
