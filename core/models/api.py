"""What the OpenAI-style APIs share: the client, retries, and failures in plain words."""

import asyncio
import itertools
import json
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

import openai
import structlog

from core.errors import ContextOverflowError, ModelError
from core.text.cutting import clip

logger = structlog.get_logger()
T = TypeVar("T")

_ATTEMPTS = 6
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60
_REPLY_SECONDS = 300
_OVERFLOW = ("context_length_exceeded", "exceed_context_size_error", "maximum context length")
_BILLING = ("insufficient_quota", "credit_balance_exhausted", "_spend_limit_exceeded", "_usage_limit_exceeded")


def connect(base_url: str | None, api_key: str | None) -> openai.AsyncOpenAI:
    return openai.AsyncOpenAI(
        base_url=base_url or "https://api.openai.com/v1/",
        api_key=api_key or "none",
        max_retries=0,  # The SDK would retry a billing error too.
        timeout=openai.Timeout(_REPLY_SECONDS, connect=10),
    )


async def with_retries(send: Callable[[], Awaitable[T]]) -> T:
    for attempt in itertools.count(1):
        try:
            return await send()
        except (openai.APIError, json.JSONDecodeError) as error:
            failure, can_pass = _diagnose(error)
            if not can_pass:
                raise failure from error
            if attempt == _ATTEMPTS:
                raise ModelError(f"{failure} I tried {_ATTEMPTS} times.") from error
            pause = _retry_after(error) or _FIRST_PAUSE_SECONDS * 2 ** (attempt - 1) * random.uniform(0.75, 1)
            logger.warning("model call will be tried again", cause=str(failure), seconds=round(pause, 1))
            await asyncio.sleep(pause)
    raise AssertionError("unreachable")


def not_this_api(name: str) -> ModelError:
    return ModelError(
        f"The model's server did not answer as {name} does. Check OPENAI_BASE_URL and SHELLHAND_MODEL_API."
    )


def _diagnose(error: Exception) -> tuple[ModelError, bool]:
    """The failure in plain words, and whether it may pass."""
    if isinstance(error, openai.APITimeoutError):
        return ModelError("The model did not answer in time."), True
    if isinstance(error, openai.APIConnectionError):
        host = error.request.url.netloc.decode()
        return ModelError(f"The model's server ({host}) can't be reached. Check OPENAI_BASE_URL and the network."), True
    if not isinstance(error, openai.APIStatusError):
        return ModelError("The model's server sent a reply that can't be read."), True

    status = error.status_code
    message = str(error.body.get("message") or error.body if isinstance(error.body, dict) else error.body or "")
    said = f"(HTTP {status}: {clip(' '.join(message.split()), 300)})"
    signs = f"{error.type} {error.code} {message}"
    if any(sign in signs for sign in _OVERFLOW):
        return ContextOverflowError("This thread no longer fits in the model's context. Start a new one."), False
    if status == 402 or any(sign in signs for sign in _BILLING):
        return ModelError(f"The model's account is out of credit or over its quota {said}. Check its billing."), False
    if status in (401, 403):
        return ModelError(f"The model's server refused the API key {said}. Check OPENAI_API_KEY."), False
    if status == 404:
        settings = "SHELLHAND_MODEL, OPENAI_BASE_URL and SHELLHAND_MODEL_API"
        return ModelError(f"The model was not found {said}. Check {settings}."), False
    if status == 429:
        return ModelError(f"The model's rate limit was reached {said}."), True
    if status in (408, 409) or status >= 500:
        return ModelError(f"The model's server failed {said}."), True
    return ModelError(f"The model's server refused the request {said}."), False


def _retry_after(error: Exception) -> float | None:
    if isinstance(error, openai.APIStatusError):
        seconds = error.response.headers.get("retry-after", "")
        if seconds.isdecimal():
            return min(int(seconds), _LONGEST_PAUSE_SECONDS)
    return None
