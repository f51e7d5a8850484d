"""Talks to a model over OpenAI's Responses API."""

from collections.abc import Iterator

import openai

from core.events import Reply
from core.models.api import Json
from core.models.calls import valid_json
from core.models.endpoint import Endpoint, Quirk, refused_parameter, without
from core.models.responses_reply import read_response
from core.models.translation import Translator
from core.ports.model import Request, Turn, UserTurn


def _drop_reasoning(body: Json) -> Json:
    """The other items' ids refer to the reasoning, so they go too."""
    return {**body, "input": [without(item, "id") for item in body["input"] if item.get("type") != "reasoning"]}


_QUIRKS = (
    refused_parameter("prompt_cache_key"),
    refused_parameter("tool_choice"),
    refused_parameter("include"),
    Quirk(
        "reasoning from another model or key",
        "encrypted.content|reasoning|item with id",
        _drop_reasoning,
        is_lasting=False,
    ),
)


class ResponsesModel:
    def __init__(self, client: openai.AsyncOpenAI, name: str) -> None:
        self._endpoint = Endpoint(client, "responses", _QUIRKS)
        self._translator = Translator(_to_items)
        self.name = name

    async def reply(self, request: Request) -> Reply:
        body = {
            "model": self.name,
            "instructions": request.prompt,
            "input": self._translator.items_of(request),
            "tools": [{"type": "function", "strict": False, **tool.declaration} for tool in request.tools],
            "tool_choice": "none" if request.words_only else "auto",
            "store": False,
            "include": ["reasoning.encrypted_content"],  # Older versions of the API send it only when asked.
        }
        if request.cache_key:
            body["prompt_cache_key"] = request.cache_key
        return read_response(await self._endpoint.send(body))


def _to_items(turn: Turn) -> Iterator[Json]:
    if isinstance(turn, UserTurn):
        yield {"role": "user", "content": str(turn)}
        return
    reply = turn.reply
    if reply.items:
        yield from reply.items
    else:  # This reply came through another API.
        if reply.text:
            yield {"role": "assistant", "content": reply.text}
        for call in reply.calls:
            arguments = valid_json(call.arguments)
            yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}
    for call, result in zip(reply.calls, turn.results, strict=True):
        yield {"type": "function_call_output", "call_id": call.id, "output": result}
