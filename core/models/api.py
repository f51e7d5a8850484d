"""The OpenAI-style APIs share this client. It makes one try, and reads any server's JSON."""

import json
import ssl
from contextlib import suppress
from typing import Any

import msgspec
import openai
from yarl import URL

from core.models.refusals import BadReplyError, RefusalError, TransientError
from core.models.streams import is_stream, join_stream
from core.settings.connection_failures import explain_failure
from core.settings.model_address import OPENAI_URL, wants_api_key_header
from core.settings.proxies import proxy_for_model
from core.values import storable

Json = dict[str, Any]

_CONNECT_SECONDS = 10


def connect(base_url: str | None, api_key: str | None, *, is_direct: bool = False) -> openai.AsyncOpenAI:
    """`is_direct` passes by any proxy."""
    url = URL(base_url or OPENAI_URL)
    proxy = None if is_direct else proxy_for_model(url)
    # aiohttp takes less time for a request, and far less with many at once. But it knows no SOCKS.
    is_socks = proxy and proxy.startswith("socks")
    http_client = openai.DefaultAsyncHttpxClient if is_socks else openai.DefaultAioHttpClient
    return openai.AsyncOpenAI(
        base_url=str(url.with_query(None)),
        api_key=api_key or "none",
        default_query=dict(url.query),
        default_headers={"api-key": api_key} if api_key and wants_api_key_header(url) else None,
        # `RetryingModel` does both. The SDK would retry a billing error, and its clock restarts with each byte.
        max_retries=0,
        timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
        http_client=http_client(
            verify=ssl.create_default_context(),  # Left to itself, httpx would trust SSL_CERT_FILE alone.
            proxy=proxy,
            trust_env=False,
        ),
    )


async def post(client: openai.AsyncOpenAI, path: str, body: Json) -> Json:
    """Raises `RefusalError` or `TransientError`. The SDK's typed calls would trust the reply's shape."""
    content = msgspec.json.encode(body)  # The SDK's own encoder takes several times as long for a long history.
    try:
        text = await client.post(path, content=content, cast_to=str)
    except openai.APIStatusError as error:
        raise RefusalError(storable(error.body), error.status_code, _retry_after(error)) from error
    except openai.APIConnectionError as error:
        raise _unreachable(error) from error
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
    raise unreadable_reply()


def unreadable_reply() -> BadReplyError:
    return BadReplyError(
        "The model's server sent a reply that can't be read. Check OPENAI_BASE_URL and SHELLHAND_MODEL_API."
    )


def _unreachable(error: openai.APIConnectionError) -> TransientError:
    url = error.request.url
    problem = f"The model's server ({url.netloc.decode()}) can't be reached"
    if cause := explain_failure(error, str(url)):
        return TransientError(f"{problem}: {cause}.")
    return TransientError(f"{problem}. Check OPENAI_BASE_URL and the network.")


def _parse(text: str) -> Any:
    text = text.removeprefix("\ufeff").strip().removesuffix("data: [DONE]")
    try:
        return storable(join_stream(text) if is_stream(text) else json.loads(text, strict=False))
    except (ValueError, RecursionError):
        raise unreadable_reply() from None


def _retry_after(error: openai.APIStatusError) -> float:
    with suppress(ValueError):
        return max(0, float(error.response.headers.get("retry-after", "")))
    return 0
