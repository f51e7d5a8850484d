"""The OpenAI-style APIs share this client. It makes one try, and reads any server's JSON."""

import json
from typing import Any

import msgspec
import openai

from core.models.refusals import RefusalError
from core.models.server import TIMEOUT, Json, UnreadableError, http_options, retry_after, unreachable
from core.models.streams import is_stream, join_stream
from core.settings.model_access import ModelAccess
from core.settings.model_address import base_url_for, wants_api_key_header
from core.settings.proxies import proxy_for_model
from core.values import storable


class OpenAIServer:
    def __init__(self, access: ModelAccess, api: str, *, is_direct: bool = False) -> None:
        """`is_direct` passes by any proxy."""
        self.access = access
        url = base_url_for(api, access.url)
        proxy = None if is_direct else proxy_for_model(url)
        # aiohttp takes less time for a request, and far less with many at once. But it knows no SOCKS.
        is_socks = proxy and proxy.startswith("socks")
        http_client = openai.DefaultAsyncHttpxClient if is_socks else openai.DefaultAioHttpClient
        self._client = openai.AsyncOpenAI(
            base_url=str(url.with_query(None)),
            api_key=access.key or "none",
            default_query=dict(url.query),
            default_headers={"api-key": access.key} if access.key and wants_api_key_header(url) else None,
            max_retries=0,  # The SDK would retry a billing error.
            timeout=TIMEOUT,
            http_client=http_client(**http_options(proxy)),
        )

    async def post(self, path: str, body: Json) -> Json:
        """The SDK's typed calls would trust the reply's shape."""
        content = msgspec.json.encode(body)  # The SDK's own encoder takes several times as long for a long history.
        try:
            text = await self._client.post(path, content=content, cast_to=str)
        except openai.APIStatusError as error:
            raise RefusalError(storable(error.body), error.status_code, retry_after(error.response)) from error
        except openai.APIConnectionError as error:
            raise unreachable(error, self.access) from error
        return _answer_in(text)

    async def aclose(self) -> None:
        await self._client.close()


def _answer_in(text: str) -> Json:
    answer = _parse(text)
    match answer:
        # A gateway has sent its status by the time that the model fails, so the error comes in the body.
        case {"error": failure} | [{"error": failure}] if failure:
            raise RefusalError(failure)
        case {"choices": [{"error": failure}]} if failure:
            raise RefusalError(failure)
        case {"object": "error"}:
            raise RefusalError(answer)
        case {"base_resp": {"status_code": code, "status_msg": words}} if code:  # This is MiniMax's way.
            raise RefusalError(words)
        case {"message": str()} | {"msg": str()} | {"detail": str()} if not answer.keys() & {"choices", "output"}:
            raise RefusalError(answer)
        case dict():
            return answer
    raise UnreadableError


def _parse(text: str) -> Any:
    text = text.removeprefix("\ufeff").strip().removesuffix("data: [DONE]")
    try:
        return storable(join_stream(text) if is_stream(text) else json.loads(text, strict=False))
    except (ValueError, RecursionError):
        raise UnreadableError from None
