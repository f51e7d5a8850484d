"""Notes which model made each reply, and keeps one model's reasoning from every other."""

from collections.abc import Iterator
from dataclasses import replace

from core.events import Reply
from core.models.translation import Translator
from core.ports.model import AssistantTurn, Model, Request, Turn
from core.settings.model_access import ModelAccess
from core.values import Blobs


class OriginModel:
    def __init__(self, model: Model, access: ModelAccess) -> None:
        self._model = model
        self.name = model.name
        self._origin = access.origin
        # A reply with no origin was stored when the environment's model was the only one, and spoke OpenAI's APIs.
        may_be_older = not access.is_from_file and access.api != "anthropic"
        self._own_origins = {self._origin, ""} if may_be_older else {self._origin}
        self._translator = Translator(self._without_foreign_reasoning)

    async def reply(self, request: Request) -> Reply:
        reply = await self._model.reply(replace(request, turns=self._translator.items_of(request)))
        return reply.model_copy(update={"model": self.name, "origin": self._origin})

    def _without_foreign_reasoning(self, turn: Turn, _blobs: Blobs) -> Iterator[Turn]:
        if isinstance(turn, AssistantTurn) and turn.reply.origin not in self._own_origins:
            yield replace(turn, reply=turn.reply.model_copy(update={"items": (), "reasoning": {}}))
        else:
            yield turn
