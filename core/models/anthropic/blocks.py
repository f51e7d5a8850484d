"""Turns a history into the content blocks of the Messages API."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import msgspec

from core.models.anthropic.reply import THINKING_BLOCKS
from core.models.calls import parse_arguments
from core.models.server import Json
from core.ports.model import AssistantTurn, Turn, UserTurn
from core.values import Blobs, Call, Visual

CONVERSATION = "conversation"  # A reply's `reasoning` holds the digest of its request under this key.


@dataclass(frozen=True)
class Passage:
    """A run of blocks of one speaker."""

    role: str
    blocks: list[Json]
    conversation: str | None = None  # Its thinking is valid only after the conversation with this digest.

    @cached_property
    def digest(self) -> str:
        return digest_of(self.blocks)

    @cached_property
    def without_thinking(self) -> "Passage":
        return Passage(self.role, [block for block in self.blocks if block["type"] not in THINKING_BLOCKS])


def digest_of(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:24]


def to_passages(turn: Turn, blobs: Blobs) -> Iterator[Passage]:
    if isinstance(turn, UserTurn):
        yield Passage("user", [_text(str(turn)), *_visual_blocks(turn.visuals, blobs)])
        return
    reply = turn.reply
    if reply.items:
        yield Passage("assistant", [_with_valid_id(block) for block in reply.items], reply.reasoning.get(CONVERSATION))
    else:  # Another model has made this reply.
        words = [_text(reply.text)] if reply.text.strip() else []
        yield Passage("assistant", [*words, *map(_tool_use, reply.calls)])
    if reply.calls:
        yield Passage("user", list(_results(turn, blobs)))


def _text(text: str) -> Json:
    return {"type": "text", "text": text if text.strip() else "(empty)"}


def _tool_use(call: Call) -> Json:
    return {"type": "tool_use", "id": _valid_id(call.id), "name": call.name, "input": parse_arguments(call.arguments)}


def _with_valid_id(block: Json) -> Json:
    return {**block, "id": _valid_id(block["id"])} if block["type"] == "tool_use" else block


def _valid_id(call_id: str) -> str:
    return call_id if re.fullmatch(r"[A-Za-z0-9_-]+", call_id) else f"call_{digest_of(call_id)}"


def _results(turn: AssistantTurn, blobs: Blobs) -> Iterator[Json]:
    for call, result in zip(turn.reply.calls, turn.results, strict=True):
        visual = turn.visuals_by_call.get(call.id)
        content = [_text(result), *_visual_blocks([visual], blobs)] if visual else result
        yield {"type": "tool_result", "tool_use_id": _valid_id(call.id), "content": content}


def _visual_blocks(visuals: Iterable[Visual], blobs: Blobs) -> Iterator[Json]:
    for visual in visuals:
        if visual.pdf and visual.pdf in blobs:
            yield _file_block("document", "application/pdf", blobs[visual.pdf])
            continue
        for picture in visual.pictures:
            if picture.blob in blobs:
                yield _file_block("image", picture.media_type, blobs[picture.blob])


def _file_block(kind: str, media_type: str, data: bytes) -> Json:
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}
    return {"type": kind, "source": source}
