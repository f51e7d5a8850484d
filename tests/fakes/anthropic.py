"""Anthropic's Messages API, from its SDK's types, its docs, and the errors that its users have reported.

It signs each thinking block for the conversation before it, as the newest models do, and keeps a prompt cache.
"""

import base64
import hashlib
import io
import itertools
import json
import re

from aiohttp import web
from PIL import Image

from tests.fakes.model_servers import THINKING

_PARAMETERS = {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "thinking", "stream"}
_FIELDS = {
    "text": {"text", "cache_control"},
    "image": {"source", "cache_control"},
    "document": {"source", "cache_control"},
    "tool_use": {"id", "name", "input", "cache_control"},
    "tool_result": {"tool_use_id", "content", "is_error", "cache_control"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
}
_TYPES = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}
_LOOK_BACK = 20


def refuse(status, message, headers=None):
    error = {"type": _TYPES.get(status, "invalid_request_error"), "message": message}
    return web.json_response({"type": "error", "error": error}, status=status, headers=headers)


def overloaded():
    return refuse(529, "Overloaded")


def stream(*events):
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=text, content_type="text/event-stream")


def message_start(**usage):
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "stop_reason": None}
    return {"type": "message_start", "message": {**message, "usage": {"input_tokens": 1, "output_tokens": 1, **usage}}}


def blocks_in(seen, *kinds):
    blocks = [block for message in seen.items for block in message["content"]]
    inner = [part for block in blocks if isinstance(block.get("content"), list) for part in block["content"]]
    return [block for block in blocks + inner if block["type"] in kinds]


def unmarked(value):
    """Returns a part of a request without its cache marks, which are no part of the prompt."""
    if isinstance(value, list):
        return list(map(unmarked, value))
    if isinstance(value, dict):
        return {name: unmarked(inner) for name, inner in value.items() if name != "cache_control"}
    return value


def prompt_blocks(body):
    return [*body["tools"], *body["system"], *(block for message in body["messages"] for block in message["content"])]


def _digest(value):
    return hashlib.sha256(json.dumps(unmarked(value), sort_keys=True).encode()).hexdigest()


class Anthropic:
    path = ""
    max_tokens = 128_000
    thinking = "adaptive"

    def __init__(self):
        self.key = "test-anthropic-key"
        self._ids = itertools.count()
        self._cached = set()

    def overflow(self):
        return refuse(400, "prompt is too long: 210000 tokens > 200000 maximum")

    def refusal(self, seen):
        """Returns what a client can't know beforehand."""
        body = seen.body
        if seen.headers.get("Authorization") != f"Bearer {self.key}":
            return refuse(401, "invalid x-api-key")
        if body["max_tokens"] > self.max_tokens:
            limit = f"{self.max_tokens}, which is the maximum allowed number of output tokens for {body['model']}"
            return refuse(400, f"max_tokens: {body['max_tokens']} > {limit}")
        if body.get("thinking", {}).get("type", self.thinking) != self.thinking:
            return refuse(400, f"{body['thinking']['type']} thinking is not supported on this model")
        for index, message in enumerate(seen.items):
            for block in message["content"]:
                signature = block.get("signature") or block.get("data")
                if signature and signature != self._sign(body, index, block.get("thinking")):
                    problem = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
                    return refuse(400, f"messages.{index}.content.0: {problem}")
        return None

    def answer(self, says, seen):
        body = seen.body
        blocks = []
        if "thinking" in body:
            turn = len(seen.items)
            blocks.append({"type": "thinking", "thinking": THINKING, "signature": self._sign(body, turn, THINKING)})
            blocks.append({"type": "thinking", "thinking": "", "signature": self._sign(body, turn, "")})
            blocks.append({"type": "redacted_thinking", "data": self._sign(body, turn, None)})
        blocks.append({"type": "text", "text": says.text or "\n\n"})
        for name, arguments in says.calls:
            blocks.append({"type": "tool_use", "id": f"toolu_{next(self._ids):024}", "name": name, "input": arguments})
        reason = says.stop_reason or ("max_tokens" if says.cut_off else "tool_use" if says.calls else "end_turn")
        return stream(
            message_start(**self._count(body)),
            {"type": "ping"},
            *(event for index, block in enumerate(blocks) for event in _events_of(index, block)),
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 10}},
            {"type": "message_stop"},
        )

    def _sign(self, body, turn, thinking):
        return _digest([self.key, body["model"], body["tools"], body["system"], body["messages"][:turn], thinking])

    def _count(self, body):
        """A block counts as ten tokens. A mark stores all up to itself, and finds what was stored shortly before."""
        blocks = prompt_blocks(body)
        marks = [end for end, block in enumerate(blocks, 1) if "cache_control" in block]
        in_reach = {end for mark in marks for end in range(max(mark - _LOOK_BACK, 0), mark + 1)}
        read = max((end for end in in_reach if _digest(blocks[:end]) in self._cached), default=0)
        self._cached |= {_digest(blocks[:mark]) for mark in marks}
        written = max(marks, default=0) - read
        return {
            "input_tokens": (len(blocks) - read - written) * 10 + 3,
            "cache_read_input_tokens": read * 10,
            "cache_creation_input_tokens": written * 10,
        }


class OlderAnthropic(Anthropic):
    """It thinks only with a budget, and then wants the reply that it goes on from to start with thinking."""

    max_tokens = 8192
    thinking = "enabled"

    def refusal(self, seen):
        if (refusal := super().refusal(seen)) is not None or "thinking" not in seen.body:
            return refusal
        if not 1024 <= seen.body["thinking"]["budget_tokens"] < seen.body["max_tokens"]:
            return refuse(400, "`max_tokens` must be greater than `thinking.budget_tokens`")
        if seen.items[-1]["content"][0]["type"] == "tool_result" and "thinking" not in seen.items[-2]["content"][0]:
            return refuse(
                400, "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `text`."
            )
        return None


def _events_of(index, block):
    kind = block["type"]
    deltas = []
    if kind == "thinking":
        deltas = [
            ("thinking_delta", "thinking", block["thinking"]),
            ("signature_delta", "signature", block["signature"]),
        ]
        block = {**block, "thinking": "", "signature": ""}
    elif kind == "text":
        deltas = [("text_delta", "text", piece) for piece in (block["text"][:3], block["text"][3:])]
        block = {**block, "text": ""}
    elif kind == "tool_use":
        deltas = [("input_json_delta", "partial_json", piece) for piece in ("", block["input"][:9], block["input"][9:])]
        block = {**block, "input": {}, "caller": {"type": "direct"}}
    yield {"type": "content_block_start", "index": index, "content_block": block}
    for delta, name, value in deltas:
        yield {"type": "content_block_delta", "index": index, "delta": {"type": delta, name: value}}
    yield {"type": "content_block_stop", "index": index}


def messages_problem(body):
    """Returns what is wrong with a request whatever the model, so that shellhand must never send it."""
    return next(_problems(body), None)


def _problems(body):
    for name in body.keys() - _PARAMETERS:
        yield f"{name}: Extra inputs are not permitted"
    if "max_tokens" not in body:
        yield "max_tokens: Field required"
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "tool_choice: forcing a tool is not supported for this model"
    for tool in body["tools"]:
        if tool.keys() - {"name", "description", "input_schema"} or tool["input_schema"]["type"] != "object":
            yield "tools.0.custom: Extra inputs are not permitted"
    if sum("cache_control" in block for block in prompt_blocks(body)) > 4:
        yield "A maximum of 4 blocks with cache_control may be provided."
    roles = [message["role"] for message in body["messages"]]
    if roles != ["user", "assistant"] * (len(roles) // 2) + ["user"]:
        yield "messages: roles must alternate, and the conversation must start and end with a user message"
    seen_ids = []
    open_ids = []
    for message in body["messages"]:
        blocks = message["content"]
        if not blocks:
            yield "all messages must have non-empty content"
        answered = [block.get("tool_use_id") for block in blocks]
        if answered[: len(open_ids)] != open_ids or any(answered[len(open_ids) :]):
            yield "Each `tool_use` block must have a corresponding `tool_result` block first in the next message."
        open_ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
        seen_ids += open_ids
        for block in blocks:
            yield from _block_problems(block)
    if len(set(seen_ids)) != len(seen_ids):
        yield "`tool_use` ids must be unique"


def _block_problems(block):
    kind = block["type"]
    if kind not in _FIELDS or block.keys() - _FIELDS[kind] - {"type"}:
        yield f"{kind}: Extra inputs are not permitted"
    elif kind == "text" and not block["text"].strip():
        yield "text content blocks must contain non-whitespace text"
    elif kind == "tool_use" and not (isinstance(block["input"], dict) and re.fullmatch(r"[\w-]+", block["id"], re.A)):
        yield "tool_use: the input should be a dictionary, and the id match the pattern '^[a-zA-Z0-9_-]+$'"
    elif kind == "tool_result" and isinstance(block["content"], list):
        yield from (problem for inner in block["content"] for problem in _block_problems(inner))
    elif kind == "document" and not base64.b64decode(block["source"]["data"]).startswith(b"%PDF-"):
        yield "The PDF specified was not valid."
    elif kind == "image":
        picture = Image.open(io.BytesIO(base64.b64decode(block["source"]["data"])))
        if picture.get_format_mimetype() != block["source"]["media_type"]:
            yield "Image does not match the provided media type"
        if len(block["source"]["data"]) > 5 * 2**20 or max(picture.size) > 2000:
            yield "image exceeds the maximum size"
