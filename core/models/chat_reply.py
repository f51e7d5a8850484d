"""Reads a reply of the Chat Completions API."""

import re
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from core.errors import ContextOverflowError
from core.events import Reply
from core.models.chat_quirks import REASONING_FIELDS
from core.models.reading import Arguments, CallId, Words, read_as, read_usage
from core.models.refusals import LARGER_WINDOW, BadReplyError, TransientError
from core.models.server import Json, UnreadableError
from core.values import Call

# Each of these finds a kind of `finish_reason`.
_BROKEN_OFF = re.compile("error|abort|cancel|insufficient_system_resource")
_BAD_CALL = re.compile("malformed|unexpected_tool_call")
_WINDOW_FULL = re.compile("model_length|context_window")
_TOO_LONG = re.compile("length|max_tokens")
_FILTERED = re.compile("content_filter|safety|recitation|blocklist|prohibited|spii|sensitive")


class _Function(BaseModel):
    name: Words = ""
    arguments: Arguments = ""


class _ToolCall(BaseModel):
    id: CallId
    function: _Function
    extra_content: Any = None


class _Message(BaseModel):
    model_config = ConfigDict(extra="allow")

    content: Words = ""
    refusal: Words = ""
    tool_calls: list[_ToolCall] | None = None


class _Choice(BaseModel):
    message: _Message | None = None  # Gemini sends none when it blocks a reply.
    finish_reason: Words = ""


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


def read_completion(answer: Json) -> Reply:
    """A reply that was cut off keeps its text, and loses its calls."""
    choice = read_as(_Completion, answer).choices[0]
    reason = choice.finish_reason.lower()
    _check_finish(reason)
    message = choice.message or _Message()
    usage = read_usage(answer)
    if _FILTERED.search(reason) and not message.refusal:
        return Reply(cut_off=True, is_filtered=True, usage=usage)
    if _TOO_LONG.search(reason) and not message.refusal:
        return Reply(text=message.content, cut_off=True, usage=usage)
    if not choice.message:
        raise UnreadableError
    calls = [Call(id=call.id, **call.function.model_dump()) for call in message.tool_calls or ()]
    text = message.content or message.refusal
    return Reply(text=text, calls=tuple(calls), reasoning=_reasoning_of(message), usage=usage)


def _check_finish(reason: str) -> None:
    if _BAD_CALL.search(reason):
        raise BadReplyError(f"The model wrote a tool call that its server can't read ({reason}).")
    if _BROKEN_OFF.search(reason):
        raise TransientError(f"The model's server broke off its reply ({reason}).")
    if _WINDOW_FULL.search(reason):
        raise ContextOverflowError(f"This no longer fits in the model's context ({reason}). {LARGER_WINDOW}")


def _reasoning_of(message: _Message) -> Json:
    """Returns the part of the message that only its server understands, in the message's own shape."""
    reasoning = {name: value for name, value in message if name in REASONING_FIELDS and value is not None}
    calls = [call.model_dump(include={"extra_content"}, exclude_none=True) for call in message.tool_calls or ()]
    return {**reasoning, "tool_calls": calls} if any(calls) else reasoning
