"""Talks to a model over the Chat Completions API, which most servers other than OpenAI's speak."""

import re
from collections.abc import Iterable, Iterator

import openai

from core.events import Reply
from core.models.api import Json
from core.models.calls import valid_json
from core.models.chat_quirks import BRIDGE, CHAT_QUIRKS
from core.models.chat_reply import read_completion
from core.models.endpoint import Endpoint
from core.models.thoughts import without_leading_thinking
from core.models.translation import Translator
from core.ports.model import Request, Turn, UserTurn
from core.settings.model_address import is_openai

# A server that fails to parse a call leaves it in the text, where it starts with the model's own mark.
_UNPARSED_CALL = re.compile(r"^(?:<(?:\w+:)?tool_call>|<function=|\[TOOL_CALLS]|<\W(?:tool.call|DSML))", re.MULTILINE)


class ChatCompletionsModel:
    def __init__(self, client: openai.AsyncOpenAI, name: str) -> None:
        self._endpoint = chat_endpoint(client)
        self._takes_cache_key = is_openai(client.base_url.host)  # Many other servers refuse what they don't know.
        self._translator = Translator(_to_messages)
        self.name = name

    async def reply(self, request: Request) -> Reply:
        reply = read_completion(await self._endpoint.send(self._body(request)))
        said = without_leading_thinking(reply.text)
        if reply.cut_off or (said is None and not reply.calls):
            return Reply(cut_off=True, is_filtered=reply.is_filtered, usage=reply.usage)
        words = (said or "").strip().removeprefix(BRIDGE)  # A small model copies what it seems to have said.
        if not reply.calls and _UNPARSED_CALL.search(words.partition("```")[0]):
            return Reply(usage=reply.usage)
        return reply.model_copy(update={"text": words.lstrip()})

    def _body(self, request: Request) -> Json:
        history = self._translator.items_of(request)
        body = {
            "model": self.name,
            "messages": [{"role": "system", "content": request.prompt}, *join_neighbours(history)],
            "tools": [{"type": "function", "function": tool.declaration} for tool in request.tools],
        }
        if request.words_only:
            body["tool_choice"] = "none"
        if request.cache_key and self._takes_cache_key:
            body["prompt_cache_key"] = request.cache_key
        return body


def chat_endpoint(client: openai.AsyncOpenAI) -> Endpoint:
    return Endpoint(client, "chat/completions", CHAT_QUIRKS)


def join_neighbours(messages: Iterable[Json]) -> list[Json]:
    """Joins neighbouring messages of one speaker, since many chat templates demand that roles alternate."""
    joined: list[Json] = []
    for message in messages:
        if joined and joined[-1]["role"] == message["role"] != "tool":
            texts = filter(None, [joined[-1]["content"], message["content"]])
            joined[-1] = {**message, "content": "\n\n".join(texts)}
        else:
            joined.append(message)
    return joined


def _to_messages(turn: Turn) -> Iterator[Json]:
    if isinstance(turn, UserTurn):
        yield {"role": "user", "content": str(turn)}
        return
    reply = turn.reply
    message = {"role": "assistant", "content": reply.text or None, **reply.reasoning}
    if reply.calls:
        message["tool_calls"] = list(_to_tool_calls(reply))
    yield message
    for call, result in zip(reply.calls, turn.results, strict=True):
        yield {"role": "tool", "tool_call_id": call.id, "content": result}


def _to_tool_calls(reply: Reply) -> Iterator[Json]:
    signatures = reply.reasoning.get("tool_calls") or [{}] * len(reply.calls)
    for call, signature in zip(reply.calls, signatures, strict=True):
        function = {"name": call.name, "arguments": valid_json(call.arguments)}
        yield {"id": call.id, "type": "function", "function": function, **signature}
