"""Opens the model that the settings name. Its SDK is a third of the time that a start takes, so it loads later."""

import asyncio
import importlib
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from core.events import Reply
from core.ports.model import Model, Request
from core.settings.environment import Settings


class LateModel:
    def __init__(self, settings: Settings, clients: AsyncExitStack) -> None:
        self._settings = settings
        self._clients = clients
        self._model: Model | None = None
        self._lock = asyncio.Lock()
        self.name = settings.model_name

    async def load(self) -> Model:
        async with self._lock:
            if not self._model:
                await asyncio.to_thread(importlib.import_module, "bots.app.model_clients")
                from bots.app.model_clients import connect_model

                self._model = await connect_model(self._settings, self._clients)
                self.name = self._model.name
        return self._model

    async def reply(self, request: Request) -> Reply:
        model = self._model or await self.load()
        return await model.reply(request)


@asynccontextmanager
async def open_model(settings: Settings) -> AsyncIterator[LateModel]:
    async with AsyncExitStack() as clients:
        model = LateModel(settings, clients)
        if settings.uses_local_model:  # Its server may fail to start, and only that knows its name.
            await model.load()
        yield model
