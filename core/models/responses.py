"""Talks to a model over OpenAI's Responses API."""

from collections.abc import Iterator
from typing import Any

import openai
from openai.types.responses import Response

from core.errors import ModelError
from core.events import Reply
from core.models.api import with_retries, wrong_api_error
from core.ports.model import Request, Turn, UserTurn
from core.values import Call, Usage


class ResponsesModel:
    def __init__(self, client: openai.AsyncOpenAI, name: str) -> None:
        self._client = client
        self.name = name

    async def reply(self, request: Request) -> Reply:
        response = await with_retries(lambda: self._send(request))
        if getattr(response, "output", None) is None:
            raise wrong_api_error("the Responses API")
        if response.error:
            raise ModelError(f"The model failed: {response.error.message}")
        return _read_response(response)

    async def _send(self, request: Request) -> Response:
        items = [item for turn in request.turns for item in _to_items(turn)]
        try:
            return await self._create(request, items)
        except openai.BadRequestError as error:
            # Reasoning from another model or key can't be replayed. The other items' ids refer to it, so they go too.
            if error.code != "invalid_encrypted_content" and "reasoning" not in error.message:
                raise
            rest = [item for item in items if item.get("type") != "reasoning"]
            return await self._create(request, [_without_key("id", item) for item in rest])

    async def _create(self, request: Request, items: list[dict[str, Any]]) -> Response:
        tools = [{"type": "function", "strict": False, **tool.declaration} for tool in request.tools]
        return await self._client.responses.create(
            model=self.name,
            instructions=request.prompt,
            tool_choice="none" if request.words_only else "auto",
            store=False,
            # The SDK would walk through every item if these were arguments.
            extra_body={"input": items, "tools": tools},
        )


def _to_items(turn: Turn) -> Iterator[dict[str, Any]]:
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
            yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
    for call, result in zip(reply.calls, turn.results, strict=True):
        yield {"type": "function_call_output", "call_id": call.id, "output": result}


def _read_response(response: Response) -> Reply:
    usage = Usage()
    if counted := response.usage:
        usage = Usage(
            input_tokens=counted.input_tokens or 0,
            output_tokens=counted.output_tokens or 0,
            cached_tokens=getattr(counted.input_tokens_details, "cached_tokens", None) or 0,
        )
    if response.status == "incomplete":
        return Reply(cut_off=True, usage=usage)
    parts = [part for item in response.output if item.type == "message" for part in item.content]
    return Reply(
        text="".join(part.refusal if part.type == "refusal" else part.text for part in parts),
        calls=tuple(
            Call(id=item.call_id, name=item.name, arguments=item.arguments)
            for item in response.output
            if item.type == "function_call"
        ),
        items=tuple(
            _without_key("status", item.to_dict()) if item.type == "reasoning" else item.to_dict()
            for item in response.output
        ),
        usage=usage,
    )


def _without_key(key: str, item: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in item.items() if name != key}
