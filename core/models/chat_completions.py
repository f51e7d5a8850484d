"""Talks to a model over the Chat Completions API, which most servers other than OpenAI's speak."""

import re
from collections.abc import Iterator

from core.events import Reply
from core.models.calls import valid_json
from core.models.chat_messages import join_neighbours, user_message
from core.models.chat_quirks import BRIDGE, CHAT_QUIRKS
from core.models.chat_reply import read_completion
from core.models.endpoint import Endpoint
from core.models.pictures import SHOWN_BY_TOOLS
from core.models.server import Json, Server
from core.models.thoughts import without_leading_thinking
from core.models.translation import Translator
from core.ports.model import Request, Turn, UserTurn
from core.settings.model_address import is_openai
from core.values import Blobs

# A server that fails to parse a call leaves it in the text, where it starts with the model's own mark.
_UNPARSED_CALL = re.compile(r"^(?:<(?:\w+:)?tool_call>|<function=|\[TOOL_CALLS]|<\W(?:tool.call|DSML))", re.MULTILINE)


class ChatCompletionsModel:
    def __init__(self, server: Server) -> None:
        self._endpoint = chat_endpoint(server)
        # Many other servers refuse what they don't know.
        self._takes_cache_key = is_openai(server.access.url.host or "")
        self._translator = Translator(_to_messages)
        self.name = server.access.name

    async def reply(self, request: Request) -> Reply:
        reply = await self._endpoint.ask(request, self._body(request))
        said = without_leading_thinking(reply.text)
        if reply.cut_off or (said is None and not reply.calls):
            return Reply(cut_off=True, is_filtered=reply.is_filtered, usage=reply.usage)
        words = (said or "").strip().removeprefix(BRIDGE)  # A small model copies what it seems to have said.
        if not reply.calls and _UNPARSED_CALL.search(words.partition("```")[0]):
            return Reply(usage=reply.usage)
        return reply.model_copy(update={"text": words.lstrip()})

    def _body(self, request: Request) -> Json:
        body: Json = {
            "model": self.name,
            "tools": [{"type": "function", "function": tool.declaration} for tool in request.tools],
        }
        if request.words_only:
            body["tool_choice"] = "none"
        if request.cache_key and self._takes_cache_key:
            body["prompt_cache_key"] = request.cache_key
        history = join_neighbours(self._translator.items_of(request))
        return {**body, "messages": [{"role": "system", "content": request.prompt}, *history]}


def chat_endpoint(server: Server) -> Endpoint:
    return Endpoint(server, "chat/completions", CHAT_QUIRKS, read_completion)


def _to_messages(turn: Turn, blobs: Blobs) -> Iterator[Json]:
    if isinstance(turn, UserTurn):
        yield user_message(str(turn), turn.visuals, blobs)
        return
    reply = turn.reply
    message = {"role": "assistant", "content": reply.text or None, **reply.reasoning}
    if reply.calls:
        message["tool_calls"] = list(_to_tool_calls(reply))
    yield message
    for call, result in zip(reply.calls, turn.results, strict=True):
        yield {"role": "tool", "tool_call_id": call.id, "content": result}
    if turn.visuals:  # A tool's message can hold only text.
        yield user_message(SHOWN_BY_TOOLS, turn.visuals, blobs)


def _to_tool_calls(reply: Reply) -> Iterator[Json]:
    signatures = reply.reasoning.get("tool_calls") or [{}] * len(reply.calls)
    for call, signature in zip(reply.calls, signatures, strict=True):
        function = {"name": call.name, "arguments": valid_json(call.arguments)}
        yield {"id": call.id, "type": "function", "function": function, **signature}
