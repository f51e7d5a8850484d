"""Talks to a model over OpenAI's Responses API."""

from collections.abc import Iterable, Iterator

from core.events import Reply
from core.models.calls import valid_json
from core.models.endpoint import Endpoint, Quirk, refused_parameter, without
from core.models.pictures import SHOWN_BY_TOOLS
from core.models.responses_reply import read_response
from core.models.server import Json, Server
from core.models.translation import Translator
from core.ports.model import Request, Turn, UserTurn
from core.values import Blobs, Visual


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
    def __init__(self, server: Server) -> None:
        self._endpoint = Endpoint(server, "responses", _QUIRKS, read_response)
        self._translator = Translator(_to_items)
        self.name = server.access.name

    async def reply(self, request: Request) -> Reply:
        body = {
            "model": self.name,
            "instructions": request.prompt,
            "tools": [{"type": "function", "strict": False, **tool.declaration} for tool in request.tools],
            "tool_choice": "none" if request.words_only else "auto",
            "store": False,
            "include": ["reasoning.encrypted_content"],  # Older versions of the API send it only when asked.
        }
        if request.cache_key:
            body["prompt_cache_key"] = request.cache_key
        return await self._endpoint.ask(request, {**body, "input": self._translator.items_of(request)})


def _to_items(turn: Turn, blobs: Blobs) -> Iterator[Json]:
    if isinstance(turn, UserTurn):
        yield _user_item(str(turn), turn.visuals, blobs)
        return
    reply = turn.reply
    if reply.items:
        yield from reply.items
    else:  # This reply came from another model, or through another API.
        if reply.text:
            yield {"role": "assistant", "content": reply.text}
        for call in reply.calls:
            arguments = valid_json(call.arguments)
            yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}
    for call, result in zip(reply.calls, turn.results, strict=True):
        yield {"type": "function_call_output", "call_id": call.id, "output": result}
    if turn.visuals:  # OpenAI would take them inside the output, but other servers of this API don't.
        yield _user_item(SHOWN_BY_TOOLS, turn.visuals, blobs)


def _user_item(text: str, visuals: Iterable[Visual], blobs: Blobs) -> Json:
    urls = [url for visual in visuals for url in visual.data_urls(blobs)]
    pictures = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in urls]
    return {"role": "user", "content": [{"type": "input_text", "text": text}, *pictures] if pictures else text}
