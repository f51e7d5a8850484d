"""Reads a reply of the Responses API."""

from typing import Any

from pydantic import BaseModel

from core.events import Reply
from core.models.calls import valid_json
from core.models.endpoint import without
from core.models.reading import Arguments, CallId, Words, read_as, read_usage
from core.models.refusals import TransientError
from core.models.server import Json
from core.models.thoughts import without_leading_thinking
from core.values import Call


class _Response(BaseModel):
    status: Words = ""  # Some servers leave it out.
    incomplete_details: dict[str, Any] | None = None
    output: list[Json] | None


class _Message(BaseModel):
    content: Words = ""
    phase: Words = ""


class _FunctionCall(BaseModel):
    call_id: CallId
    name: Words = ""
    arguments: Arguments = ""


def read_response(answer: Json) -> Reply:
    response = read_as(_Response, answer)
    output = response.output or []
    usage = read_usage(answer)
    if response.status not in ("completed", "incomplete", ""):
        raise TransientError(f"The model's server broke off its reply ({response.status}).")
    if response.status == "incomplete" or any(item.get("status") == "incomplete" for item in output):
        reason = (response.incomplete_details or {}).get("reason")
        return Reply(cut_off=True, is_filtered=reason == "content_filter", usage=usage)

    messages: list[_Message] = []
    calls: list[Call] = []
    items: list[Json] = []  # Each is sent back as it came, unless a stricter server would refuse that.
    for item in output:
        match item.get("type"):
            case "message":
                message = read_as(_Message, item)
                if message.content:
                    messages.append(message)
                    items.append(_with_parts(item, message))
            case "function_call":
                call = read_as(_FunctionCall, item)
                calls.append(Call(id=call.call_id, name=call.name, arguments=call.arguments))
                items.append({**item, **call.model_dump(), "arguments": valid_json(call.arguments)})
            case "reasoning":
                items.append(without(item, "status"))
            case _:
                items.append(item)

    final = [message for message in messages if message.phase != "commentary"]
    text = "\n\n".join(message.content for message in final or messages)
    if not any(item.get("type") == "reasoning" for item in items):  # Then the server may have left it in the text.
        text = without_leading_thinking(text) or ""
    return Reply(
        text=text.strip(),
        is_commentary=bool(messages) and not final,
        calls=tuple(calls),
        items=tuple(items),
        usage=usage,
    )


def _with_parts(item: Json, message: _Message) -> Json:
    if isinstance(item["content"], list):
        return item
    return {**item, "content": [{"type": "output_text", "text": message.content, "annotations": []}]}
