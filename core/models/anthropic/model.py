"""Talks to a model over the Messages API.

A thinking block is signed for the prompt, the tools and the messages that came before it, and is refused after any
others. So each reply keeps a digest of its request, and its thinking is sent back only where that digest still holds.
"""

import hashlib
import re
from collections.abc import Sequence

from cachetools import LRUCache

from core.errors import ModelError
from core.events import Reply
from core.models.anthropic.blocks import CONVERSATION, Passage, digest_of, to_passages
from core.models.anthropic.quirks import MESSAGES_QUIRKS
from core.models.anthropic.reply import read_message
from core.models.endpoint import Endpoint
from core.models.server import Json, Server
from core.models.translation import Translator
from core.ports.model import Request

_MAX_TOKENS = 32_000  # This includes thinking.
_MAX_REFUSED = 100_000
_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
_BAD_THINKING = re.compile(
    r"different conversation|thinking.{0,80}(?:signature|modified)|(?:signature|data).{0,20}thinking"
)


class AnthropicModel:
    def __init__(self, server: Server) -> None:
        self._endpoint = Endpoint(server, "v1/messages", MESSAGES_QUIRKS, read_message)
        self._translator = Translator(to_passages)
        self._refused: LRUCache[str, bool] = LRUCache(_MAX_REFUSED)  # Thinking after these conversations is not taken.
        self.name = server.access.name

    async def reply(self, request: Request) -> Reply:
        passages = self._translator.items_of(request)
        try:
            return await self._ask(request, passages)
        except ModelError as error:
            conversations = {passage.conversation for passage in passages if passage.conversation}
            if not _BAD_THINKING.search(str(error)) or conversations <= self._refused.keys():
                raise
            self._refused.update(dict.fromkeys(conversations, True))  # The key may have changed, for one.
        return await self._ask(request, passages)

    async def _ask(self, request: Request, passages: Sequence[Passage]) -> Reply:
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
        messages, conversation = self._messages_of(passages, after=digest_of([request.prompt, tools]))
        _mark_for_the_cache(messages)
        body = {
            "model": self.name,
            "max_tokens": _MAX_TOKENS,
            "thinking": {"type": "adaptive"},
            "tools": tools,
            "system": [{"type": "text", "text": request.prompt, **_CACHE_MARK}] if request.prompt else [],
            "messages": messages,
        }
        if request.words_only:
            body["tool_choice"] = {"type": "none"}
        reply = await self._endpoint.ask(request, body)
        return reply.model_copy(update={"reasoning": {CONVERSATION: conversation}})

    def _messages_of(self, passages: Sequence[Passage], after: str) -> tuple[list[Json], str]:
        """Returns the messages, and the digest of the whole conversation."""
        messages: list[Json] = []
        so_far = hashlib.sha256(after.encode())
        for passage in passages:
            bound_to = passage.conversation
            is_valid = not bound_to or (bound_to == so_far.hexdigest() and bound_to not in self._refused)
            sent = passage if is_valid else passage.without_thinking
            so_far.update(sent.digest.encode())
            if messages and messages[-1]["role"] == sent.role:
                messages[-1]["content"] += sent.blocks
            else:
                messages.append({"role": sent.role, "content": list(sent.blocks)})
        return messages, so_far.hexdigest()


def _mark_for_the_cache(messages: list[Json]) -> None:
    """Marks the end of this request, and that of the last one, since a mark looks back for only 20 blocks."""
    for message in messages[-3:]:
        if message["role"] == "user":
            message["content"][-1] = {**message["content"][-1], **_CACHE_MARK}
