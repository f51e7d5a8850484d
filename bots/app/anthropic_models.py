"""Puts together a model that speaks Anthropic's API."""

from contextlib import AsyncExitStack

from core.models.anthropic.model import AnthropicModel
from core.models.anthropic.server import AnthropicServer
from core.models.layers import with_common_layers
from core.models.prices import PricedModel
from core.ports.model import Model
from core.settings.model_access import ModelAccess


def connect_anthropic(access: ModelAccess, clients: AsyncExitStack) -> Model:
    server = AnthropicServer(access)
    clients.push_async_callback(server.aclose)
    return PricedModel(with_common_layers(AnthropicModel(server), access), access)
