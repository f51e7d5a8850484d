import pytest
from aiohttp import web

from tests.fakes.model import Says, done, error, run

pytestmark = pytest.mark.usefixtures("fake_sandbox")


async def test_responses_items_are_replayed_as_they_came(converse, model):
    model.script(Says(text="Looking.") + run("true"), done("ok"))
    await (await converse())("try")
    *_, reasoning, message, call, _ = model.requests[-1].items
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


def response(*output, status="completed", **fields):
    return web.json_response({"status": status, "output": output, **fields})


def message(text, **fields):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}], **fields}


def function_call(**fields):
    return {"type": "function_call", "call_id": "a", "name": "run", "arguments": '{"command": "echo hi"}', **fields}


def completion(content="Half a", finish_reason="stop", usage=None, **fields):
    choice = {"message": {"content": content, **fields}, "finish_reason": finish_reason}
    return web.json_response({"choices": [choice], "usage": usage})


@pytest.mark.parametrize(
    ("name", "replies"),
    [
        (
            "chat",
            lambda: [
                *(completion(finish_reason=reason) for reason in ("error", "insufficient_system_resource")),
                completion(finish_reason="function_call_filter: MALFORMED_FUNCTION_CALL"),
                completion(tool_calls=[{"id": "a"}]),
                web.json_response({"choices": [{"message": {"content": "Half a"}, "error": {"code": 502}}]}),
            ],
        ),
        (
            "responses",
            lambda: [
                *(response(message("Half a"), status=status) for status in ("cancelled", "in_progress", "failed")),
                response(function_call(status="incomplete"), status="cancelled"),
                response(status="failed", error={"code": "server_error", "message": "Oops."}),
                response(function_call(status="incomplete")),
                response(message("", content=None)),
            ],
        ),
    ],
    ids=["chat", "responses"],
)
async def test_a_reply_that_broke_off_is_never_used(converse, model, variables, name, replies):
    variables["SHELLHAND_MODEL_API"] = name
    model.script(*replies(), done("Whole."))
    ending = await (await converse())("try")
    assert (ending.text, ending.spend.steps) == ("Whole.", 0)


async def test_a_loose_responses_server_is_understood(converse, model):
    loose = [function_call(arguments={"command": "echo hi"}), function_call(call_id=None), function_call(call_id=7)]
    model.script(response(*loose), response(message("", content="In a string.")))
    assert (await (await converse())("try")).text == "In a string."
    assert model.requests[-1].results == ["hi\n[exit 0]"] * 3


async def test_only_the_final_messages_are_the_answer(converse, model):
    remark = message("I'll check.", phase="commentary")
    model.script(response(remark), response(remark, message("It is full.", phase="final_answer"), message("Very.")))
    assert (await (await converse())("try")).text == "It is full.\n\nVery."


async def test_only_a_reply_with_no_reasoning_of_its_own_can_have_it_in_its_text(converse, model):
    text = "It may be 41.\n</think>\n42"
    model.script(response(message(text)), Says(text=text))
    say = await converse()
    assert [(await say("try")).text for _ in range(2)] == ["42", text]


async def test_what_can_be_used_of_an_odd_reply_is_used(converse, model, variables):
    variables["SHELLHAND_MODEL_API"] = "chat"
    say = await converse()
    numbered = {"id": 7, "function": {"name": "run", "arguments": '{"command": "echo hi"}'}}
    model.script(completion(None, tool_calls=[numbered]))
    model.script(
        web.Response(body=b'{"choices": [{"message": {"content": "caf\xe9"}}]}', content_type="application/json")
    )
    assert (await say("try")).text == "caf\ufffd"
    for count in (10.5, -1, 2**64 - 1, "many", [1]):
        model.script(
            completion("ok", usage={"prompt_tokens": count, "completion_tokens": 3, "prompt_tokens_details": 1})
        )
        usage = (await say("try")).spend.usage
        assert (300 < usage.input_tokens < 3000, usage.output_tokens) == (True, 3)


async def test_thinking_that_only_the_total_shows_is_counted(converse, model, variables):
    variables["SHELLHAND_MODEL_API"] = "chat"
    model.script(completion("ok", usage={"prompt_tokens": 100, "completion_tokens": 3, "total_tokens": 400}))
    assert (await (await converse())("try")).spend.usage.output_tokens == 300


async def test_a_content_filter_is_named(converse, model, api):
    def blocked(_seen):
        if api == "responses":
            return response(status="incomplete", incomplete_details={"reason": "content_filter"})
        return web.json_response({"choices": [{"finish_reason": "content_filter"}]})

    say = await converse()
    model.script(blocked, done("ok"), *[blocked] * 3)
    assert (await say("try")).text == "ok"
    assert "content filter blocked" in (await say("try")).text


async def test_writing_to_the_cache_has_its_price(converse, model, api):
    cache = {"cached_tokens": 0, "cache_write_tokens": 100}
    if api == "responses":
        model.script(response(message("ok"), usage={"input_tokens": 100, "input_tokens_details": cache}))
    else:
        model.script(completion("ok", usage={"prompt_tokens": 100, "prompt_tokens_details": cache}))
    assert (await (await converse())("try")).spend.usage.dollars == pytest.approx(100 * 2.5 / 1e6)


async def test_each_thread_has_one_cache_key(converse, model):
    model.script(run("true"), done("ok"), done("ok"))
    for _ in range(2):
        await (await converse())("try")
    first, same, other = (request.body["prompt_cache_key"] for request in model.requests)
    assert first == same != other
