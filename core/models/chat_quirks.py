"""What some servers of Chat Completions refuse, and how a request is mended for them."""

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import partial

from core.models.chat_messages import join_contents
from core.models.endpoint import Quirk, refused_parameter, without
from core.models.server import Json

# A message may bring these, and its model may need them to go on. A call may bring `extra_content` too.
REASONING_FIELDS = ("reasoning_content", "reasoning_details", "reasoning", "thinking_blocks", "extra_content")

BRIDGE = "(I have read that.)"  # The model is made to say this where a user may not follow a result.

_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}  # Google documents this value.
_WANTS_REASONING = (
    r"reasoning_content[\w`' ]{0,60}(?:missing|(?:passed|sent) back|required|preserved)|missing\W+reasoning_content"
)
_WANTS_SIGNATURE = r"missing [\w`'. ]{0,40}thought.signature|thought.signature\W+is (?:missing|required)"
_FOREIGN_REASONING = r"(?:invalid|corrupted)\W+(?:thought.)?signature|signature is (?:not |in)valid|encrypted.content"


def _each_message(mend: Callable[[Json], Json]) -> Callable[[Json], Json]:
    return lambda body: {**body, "messages": [mend(message) for message in body["messages"]]}


def _all_messages(mend: Callable[[list[Json]], Iterator[Json]]) -> Callable[[Json], Json]:
    return lambda body: {**body, "messages": list(mend(body["messages"]))}


def _with_each_call(message: Json, mend: Callable[[Json], Json]) -> Json:
    if "tool_calls" not in message:
        return message
    return {**message, "tool_calls": [mend(call) for call in message["tool_calls"]]}


def _drop_fields(names: tuple[str, ...], message: Json) -> Json:
    return _with_each_call(without(message, *names), lambda call: without(call, *names))


def _refused_field(name: str) -> Quirk:
    """Any other refusal that names the field is taken to mean that it is not wanted."""
    refusal = rf"^(?!.*(?:{_WANTS_REASONING}|{_WANTS_SIGNATURE}|{_FOREIGN_REASONING})).*\b{name}\b"
    return Quirk(f"no {name}", refusal, _each_message(partial(_drop_fields, (name,))))


def _move_prompt_to_user(messages: list[Json]) -> Iterator[Json]:
    system, first, *rest = messages
    yield {"role": "user", "content": join_contents(system["content"], first["content"])}
    yield from rest


def _split_parallel_calls(messages: list[Json]) -> Iterator[Json]:
    asking: dict[str, Json] = {}
    for message in messages:
        if "tool_calls" in message:
            first, *others = message["tool_calls"]
            asking = {call["id"]: {**message, "content": None, "tool_calls": [call]} for call in others}
            yield {**message, "tool_calls": [first]}
            continue
        if message.get("tool_call_id") in asking:
            yield asking[message["tool_call_id"]]
        yield message


def _bridge_results_and_user(messages: list[Json]) -> Iterator[Json]:
    previous_role = None
    for message in messages:
        if previous_role == "tool" and message["role"] == "user":
            yield {"role": "assistant", "content": BRIDGE}
        previous_role = message["role"]
        yield message


def _name_results(messages: list[Json]) -> Iterator[Json]:
    names = {call["id"]: call["function"]["name"] for message in messages for call in message.get("tool_calls", ())}
    for message in messages:
        yield {**message, "name": names[message["tool_call_id"]]} if message["role"] == "tool" else message


def _shorten_call_ids(message: Json) -> Json:
    if message["role"] == "tool":
        return {**message, "tool_call_id": _short_id(message["tool_call_id"])}
    return _with_each_call(message, lambda call: {**call, "id": _short_id(call["id"])})


def _short_id(call_id: str) -> str:
    return call_id if re.fullmatch("[A-Za-z0-9]{9}", call_id) else hashlib.sha256(call_id.encode()).hexdigest()[:9]


def _fill_content(message: Json) -> Json:
    return {**message, "content": message["content"] or ""}


def _fill_reasoning(message: Json) -> Json:
    """A reply from another model has none. Some servers take an empty text for none."""
    return {"reasoning_content": " ", **message} if message["role"] == "assistant" else message


def _fill_signature(message: Json) -> Json:
    """Only the first of parallel calls is signed."""
    if "tool_calls" not in message:
        return message
    first, *others = message["tool_calls"]
    return {**message, "tool_calls": [{"extra_content": _UNSIGNED, **first}, *others]}


CHAT_QUIRKS = (
    refused_parameter("tool_choice"),
    *map(_refused_field, REASONING_FIELDS),
    Quirk(
        "reasoning from another model or key",
        _FOREIGN_REASONING,
        _each_message(partial(_drop_fields, REASONING_FIELDS)),
        is_lasting=False,
    ),
    Quirk(
        "no system message",
        r"system (?:role|messages?) (?:is |are )?not supported|developer instruction is not enabled"
        r"|only user and assistant roles|does not support 'system'",
        _all_messages(_move_prompt_to_user),
    ),
    Quirk("one call a message", "single tool.call", _all_messages(_split_parallel_calls)),
    Quirk(
        "no user after a result",
        r"role \W*user\W* after role \W*tool|must alternate",
        _all_messages(_bridge_results_and_user),
    ),
    Quirk("named results", r"function_response\.name", _all_messages(_name_results)),
    Quirk(
        "call ids of nine letters and digits",
        r"tool.call.id.*length|tool_(?:calls\W+\d+\W+|use\.)id\b",
        _each_message(_shorten_call_ids),
    ),
    Quirk("no null content", r"\bcontent\b.{0,60}(?:null|\bnil\b|\bnone|string)", _each_message(_fill_content)),
    Quirk("reasoning in each reply", _WANTS_REASONING, _each_message(_fill_reasoning)),
    Quirk("signed calls", _WANTS_SIGNATURE, _each_message(_fill_signature)),
)
