"""Puts together the model that the settings name."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial

from openai import AsyncOpenAI

from bots.stderr import say
from core.models.api import connect
from core.models.chat_completions import ChatCompletionsModel
from core.models.local.model import LocalModel, serve_local_model
from core.models.local.weights import fetch_weights
from core.models.prices import PricedModel
from core.models.responses import ResponsesModel
from core.models.retries import RetryingModel
from core.models.switching import SwitchingModel
from core.models.text import TextModel
from core.models.uncut import UncutModel
from core.ports.model import Model
from core.settings.environment import Settings
from core.settings.model_address import base_url_for

_MODEL_APIS: dict[str, Callable[[AsyncOpenAI, str], Model]] = {
    "responses": ResponsesModel,
    "chat": ChatCompletionsModel,
    "text": TextModel,
}


async def connect_model(settings: Settings, clients: AsyncExitStack) -> Model:
    if not settings.uses_local_model:
        return _hosted_model(settings, clients)
    weights = fetch_weights(settings.shellhand_cache, say)
    local_api = TextModel if settings.model_api == "text" else LocalModel
    client = await clients.enter_async_context(serve_local_model(weights))
    return RetryingModel(local_api(client, weights.stem))


def _hosted_model(settings: Settings, clients: AsyncExitStack) -> Model:
    model_for = partial(_connect_api, settings, clients)
    api = settings.model_api
    model = model_for(api) if settings.shellhand_model_api else SwitchingModel(model_for, api)
    if settings.openai_base_url:  # OpenAI refuses a request that is too long, but other servers may cut it.
        model = UncutModel(model)
    return PricedModel(RetryingModel(model), settings.openai_base_url, has_key=bool(settings.openai_api_key))


def _connect_api(settings: Settings, clients: AsyncExitStack, api: str) -> Model:
    key = settings.openai_api_key.get_secret_value() if settings.openai_api_key else None
    client = connect(str(base_url_for(api, settings.model_url)), key)
    clients.push_async_callback(client.close)
    return _MODEL_APIS[api](client, settings.model_name)
