"""Puts together a model that speaks one of OpenAI's APIs."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from core.models.chat_completions import ChatCompletionsModel
from core.models.layers import with_common_layers
from core.models.local.model import LocalModel, serve_local_model
from core.models.openai_server import OpenAIServer
from core.models.prices import PricedModel
from core.models.responses import ResponsesModel
from core.models.server import Server
from core.models.switching import SwitchingModel
from core.models.text import TextModel
from core.models.uncut import UncutModel
from core.ports.model import Model
from core.settings.model_access import ModelAccess
from core.settings.model_address import is_openai

_APIS: dict[str, Callable[[Server], Model]] = {
    "responses": ResponsesModel,
    "chat": ChatCompletionsModel,
    "text": TextModel,
}


def connect_openai(access: ModelAccess, clients: AsyncExitStack) -> Model:
    model_for = partial(_connect_api, access, clients)
    model = model_for(access.api) if access.named_api else SwitchingModel(model_for, access.api)
    if not is_openai(access.url.host or ""):  # OpenAI refuses a request that is too long, but other servers may cut it.
        model = UncutModel(model)
    return PricedModel(with_common_layers(model, access), access)


async def start_local(weights: Path, api: str | None, clients: AsyncExitStack) -> Model:
    server = await clients.enter_async_context(serve_local_model(weights))
    model = TextModel(server) if api == "text" else LocalModel(server)
    return with_common_layers(model, server.access)


def _connect_api(access: ModelAccess, clients: AsyncExitStack, api: str) -> Model:
    server = OpenAIServer(access, api)
    clients.push_async_callback(server.aclose)
    return _APIS[api](server)
