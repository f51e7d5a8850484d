"""Adds its cost to each reply, from the list prices that genai-prices ships with."""

import asyncio
from contextlib import suppress

from core.events import Reply
from core.ports.model import Model, Request
from core.settings.model_access import ModelAccess
from core.values import Usage


class PricedModel:
    def __init__(self, model: Model, access: ModelAccess) -> None:
        self._model = model
        self.name = model.name
        # An unknown server that needs a key counts as a gateway to the model's maker. A keyless server is free.
        self._urls = [str(access.url), None] if access.key else [str(access.url)]
        self._has_prices = False

    async def reply(self, request: Request) -> Reply:
        if not self._has_prices:
            await asyncio.to_thread(self._price, Usage())  # The table takes a moment to load.
            self._has_prices = True
        reply = await self._model.reply(request)
        dollars = self._price(reply.usage)
        usage = reply.usage.model_copy(update={"dollars": dollars})
        return reply.model_copy(update={"usage": usage})

    def _price(self, usage: Usage) -> float:
        import genai_prices

        read_tokens = min(usage.cached_tokens, usage.input_tokens)
        counted = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=read_tokens,
            cache_write_tokens=min(usage.cache_write_tokens, usage.input_tokens - read_tokens),
        )
        for url in self._urls:
            with suppress(LookupError, ValueError):
                return float(genai_prices.calc_price(counted, self.name, provider_api_url=url).total_price)
        return 0
