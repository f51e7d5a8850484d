"""Moves to another API when the server refuses the one that was guessed from its address."""

from collections.abc import Callable
from functools import cache

import structlog

from core.events import Reply
from core.models.refusals import WrongApiError
from core.ports.model import Model, Request

logger = structlog.get_logger()


class SwitchingModel:
    def __init__(self, model_for: Callable[[str], Model], first_api: str) -> None:
        self._model_for = cache(model_for)
        self._api = first_api
        self.name = self._model_for(first_api).name

    async def reply(self, request: Request) -> Reply:
        api = self._api
        refused = set()
        while True:
            try:
                reply = await self._model_for(api).reply(request)
            except WrongApiError as error:
                refused.add(api)
                if error.api in refused:
                    raise
                logger.warning("trying another model API", api=error.api, cause=str(error))
                api = error.api
            else:
                self._api = api
                return reply
