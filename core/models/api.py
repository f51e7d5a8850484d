"""The OpenAI-style APIs share this client, these retries and these error messages."""

import json
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

import openai
import structlog
import tenacity

from core.errors import ContextOverflowError, ModelError
from core.text.cutting import clip

logger = structlog.get_logger()
T = TypeVar("T")

_MAX_ATTEMPTS = 6
_FIRST_PAUSE_SECONDS = 0.5
_MAX_PAUSE_SECONDS = 60
_REPLY_TIMEOUT_SECONDS = 300
_OVERFLOW_MARKERS = ("context_length_exceeded", "exceed_context_size_error", "maximum context length")
_BILLING_MARKERS = ("insufficient_quota", "credit_balance_exhausted", "_spend_limit_exceeded", "_usage_limit_exceeded")


class _TransientError(ModelError):
    """The same request may succeed later."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def connect(base_url: str | None, api_key: str | None) -> openai.AsyncOpenAI:
    return openai.AsyncOpenAI(
        base_url=base_url or "https://api.openai.com/v1/",
        api_key=api_key or "none",
        max_retries=0,  # The SDK would retry a billing error too.
        timeout=openai.Timeout(_REPLY_TIMEOUT_SECONDS, connect=10),
    )


async def with_retries(send: Callable[[], Awaitable[T]]) -> T:
    """Sends a request until it succeeds or fails for good. Raises `ModelError`."""

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(_TransientError),
        stop=tenacity.stop_after_attempt(_MAX_ATTEMPTS),
        wait=_pause_seconds,
        before_sleep=_log_retry,
        reraise=True,
    )
    async def attempt() -> T:
        try:
            return await send()
        except (openai.APIError, json.JSONDecodeError) as error:
            raise _explain(error) from error

    try:
        return await attempt()
    except _TransientError as error:
        raise ModelError(f"{error} I tried {_MAX_ATTEMPTS} times.") from error


def wrong_api_error(name: str) -> ModelError:
    return ModelError(
        f"The model's server did not answer as {name} does. Check OPENAI_BASE_URL and SHELLHAND_MODEL_API."
    )


def _pause_seconds(state: tenacity.RetryCallState) -> float:
    """Obeys the server's Retry-After. Without one, the pause doubles each time, less up to a quarter of jitter."""
    backoff = tenacity.wait_exponential(_FIRST_PAUSE_SECONDS)
    return _last_error(state).retry_after or backoff(state) * random.uniform(0.75, 1)


def _log_retry(state: tenacity.RetryCallState) -> None:
    cause = str(_last_error(state))
    logger.warning("model call will be tried again", cause=cause, seconds=round(state.upcoming_sleep, 1))


def _last_error(state: tenacity.RetryCallState) -> _TransientError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, _TransientError)
    return error


def _explain(error: Exception) -> ModelError:
    """Returns the failure as an error that people can act on."""
    if isinstance(error, openai.APITimeoutError):
        return _TransientError("The model did not answer in time.")
    if isinstance(error, openai.APIConnectionError):
        host = error.request.url.netloc.decode()
        return _TransientError(f"The model's server ({host}) can't be reached. Check OPENAI_BASE_URL and the network.")
    if isinstance(error, openai.APIStatusError):
        return _explain_status(error)
    return _TransientError("The model's server sent a reply that can't be read.")


def _explain_status(error: openai.APIStatusError) -> ModelError:
    status = error.status_code
    message = _server_message(error.body)
    detail = f"(HTTP {status}: {clip(' '.join(message.split()), 300)})"
    description = f"{error.type} {error.code} {message}"
    if any(marker in description for marker in _OVERFLOW_MARKERS):
        return ContextOverflowError("This thread no longer fits in the model's context. Start a new one.")
    if status == 402 or any(marker in description for marker in _BILLING_MARKERS):
        return ModelError(f"The model's account is out of credit or over its quota {detail}. Check its billing.")
    if status in (401, 403):
        return ModelError(f"The model's server refused the API key {detail}. Check OPENAI_API_KEY.")
    if status == 404:
        settings = "SHELLHAND_MODEL, OPENAI_BASE_URL and SHELLHAND_MODEL_API"
        return ModelError(f"The model was not found {detail}. Check {settings}.")
    if status == 429:
        return _TransientError(f"The model's rate limit was reached {detail}.", _retry_after(error))
    if status in (408, 409) or status >= 500:
        return _TransientError(f"The model's server failed {detail}.", _retry_after(error))
    return ModelError(f"The model's server refused the request {detail}.")


def _server_message(body: object) -> str:
    if isinstance(body, dict):
        return str(body.get("message") or body)
    return str(body or "")


def _retry_after(error: openai.APIStatusError) -> float | None:
    seconds = error.response.headers.get("retry-after", "")
    return min(int(seconds), _MAX_PAUSE_SECONDS) if seconds.isdecimal() else None
