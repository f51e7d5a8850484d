"""Reads a reply of the Messages API."""

import json

from pydantic import BaseModel

from core.errors import ContextOverflowError
from core.events import Reply
from core.models.reading import Count, Lenient, Words, read_as
from core.models.refusals import LARGER_WINDOW
from core.models.server import Json
from core.values import Call, Usage

THINKING_BLOCKS = ("thinking", "redacted_thinking")
_WHOLE = ("end_turn", "tool_use", "stop_sequence", "pause_turn")


class _Counts(Lenient):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0


class _Message(BaseModel):
    content: list[Json]
    stop_reason: str
    usage: _Counts = _Counts()


class _Text(BaseModel):
    text: Words = ""


class _ToolUse(BaseModel):
    id: str
    name: str
    input: Json


def read_message(answer: Json) -> Reply:
    """No call of a reply that ended early is kept, since its arguments may be whole JSON and yet cut short."""
    message = read_as(_Message, answer)
    usage = _usage_of(message.usage)
    if message.stop_reason == "model_context_window_exceeded":
        raise ContextOverflowError(f"This no longer fits in the model's context. {LARGER_WINDOW}")
    if message.stop_reason not in _WHOLE:
        return Reply(cut_off=True, is_filtered=message.stop_reason == "refusal", usage=usage)

    texts = []
    calls = []
    blocks = []
    for block in message.content:
        if block.get("type") in THINKING_BLOCKS:
            blocks.append(block)
        elif block.get("type") == "tool_use":
            use = read_as(_ToolUse, block)
            calls.append(Call(id=use.id, name=use.name, arguments=json.dumps(use.input, ensure_ascii=False)))
            blocks.append({"type": "tool_use", **use.model_dump()})
        elif (text := read_as(_Text, block).text).strip():  # The API sends blank text, and refuses to take it back.
            texts.append(text)
            blocks.append({"type": "text", "text": text})
    return Reply(
        text="\n\n".join(text.strip() for text in texts),
        is_commentary=message.stop_reason == "pause_turn" and bool(texts),
        calls=tuple(calls),
        items=tuple(blocks),
        usage=usage,
    )


def _usage_of(counts: _Counts) -> Usage:
    """The API's own count of the input leaves out all that touched the cache."""
    return Usage(
        input_tokens=counts.input_tokens + counts.cache_read_input_tokens + counts.cache_creation_input_tokens,
        output_tokens=counts.output_tokens,
        cached_tokens=counts.cache_read_input_tokens,
        cache_write_tokens=counts.cache_creation_input_tokens,
    )
