"""The models that the settings name. An SDK is a third of the time that a start takes, so each loads later."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

from core.errors import ModelError
from core.events import Reply
from core.ports.model import ENVIRONMENT_MODEL, Model, Request
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.settings.model_access import ModelAccess, environment_model, named_model

_NO_MODEL = "No model is set for this channel. Give it a `model` in shellhand.toml, or put an API key in .env."


class LateModel:
    def __init__(self, name: str, connect: Callable[[], Awaitable[Model]]) -> None:
        self.name = name
        self._connect = connect
        self._model: Model | None = None
        self._lock = asyncio.Lock()

    async def load(self) -> Model:
        async with self._lock:
            if not self._model:
                self._model = await self._connect()
        return self._model

    async def reply(self, request: Request) -> Reply:
        model = self._model or await self.load()
        return await model.reply(request)


class ModelPool:
    """A model whose settings change while the bot runs counts as a new one."""

    def __init__(self, settings: Settings, channels: Channels, weights: Path | None, clients: AsyncExitStack) -> None:
        self._settings = settings
        self._channels = channels
        self._clients = clients
        self._named: dict[ModelAccess, LateModel] = {}
        if settings.uses_local_model:
            self._of_environment = LateModel(weights.stem if weights else "none", partial(self._start_local, weights))
        else:
            self._of_environment = self._hosted(environment_model(settings))

    def get(self, label: str) -> LateModel:
        if label == ENVIRONMENT_MODEL:
            return self._of_environment
        access = named_model(label, self._channels.named.models[label], self._settings)
        if access not in self._named:
            self._named[access] = self._hosted(access)
        return self._named[access]

    async def load(self) -> None:
        """Loads the model that most channels start with."""
        if labels := self._channels.defaults.model:
            await self.get(labels[0]).load()
        elif self._settings.has_chosen_model:
            await self._of_environment.load()

    def _hosted(self, access: ModelAccess) -> LateModel:
        return LateModel(access.name, partial(self._connect, access))

    async def _connect(self, access: ModelAccess) -> Model:
        if access.api == "anthropic":
            await asyncio.to_thread(import_module, "bots.app.anthropic_models")
            from bots.app.anthropic_models import connect_anthropic

            return connect_anthropic(access, self._clients)
        await asyncio.to_thread(import_module, "bots.app.openai_models")
        from bots.app.openai_models import connect_openai

        return connect_openai(access, self._clients)

    async def _start_local(self, weights: Path | None) -> Model:
        if not weights:
            raise ModelError(_NO_MODEL)
        from bots.app.openai_models import start_local

        return await start_local(weights, self._settings.shellhand_model_api, self._clients)


@asynccontextmanager
async def open_models(settings: Settings, channels: Channels, weights: Path | None = None) -> AsyncIterator[ModelPool]:
    """The local model is used only with its `weights`."""
    async with AsyncExitStack() as clients:
        models = ModelPool(settings, channels, weights, clients)
        if weights:  # Its server may fail to start.
            await models.get(ENVIRONMENT_MODEL).load()
        yield models
