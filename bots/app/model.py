"""Puts together the model that the settings name."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from openai import AsyncOpenAI

from bots.stderr import say
from core.models.api import connect
from core.models.chat_completions import ChatCompletionsModel
from core.models.local.model import LocalModel, serve_local_model
from core.models.local.weights import fetch_weights
from core.models.prices import PricedModel
from core.models.responses import ResponsesModel
from core.models.text import TextModel
from core.models.uncut import UncutModel
from core.ports.model import Model
from core.settings.environment import Settings

_MODEL_APIS: dict[str, Callable[[AsyncOpenAI, str], Model]] = {
    "responses": ResponsesModel,
    "chat": ChatCompletionsModel,
    "text": TextModel,
}


@asynccontextmanager
async def open_model(settings: Settings) -> AsyncIterator[Model]:
    if settings.uses_local_model:
        weights = fetch_weights(settings.shellhand_cache, say)
        local_api = TextModel if settings.model_api == "text" else LocalModel
        async with serve_local_model(weights) as client:
            yield local_api(client, weights.stem)
    else:
        key = settings.openai_api_key.get_secret_value() if settings.openai_api_key else None
        async with connect(settings.openai_base_url, key) as client:
            model = _MODEL_APIS[settings.model_api](client, settings.model_name)
            if settings.openai_base_url:  # OpenAI refuses a request that is too long, but other servers may cut it.
                model = UncutModel(model)
            yield PricedModel(model, settings.openai_base_url, has_key=bool(key))
