"""Makes Slack's Web API client, and turns its failures into the core's errors."""

from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from core.errors import ChatError, ChatUnavailableError

_TRANSIENT_CODES = ("internal_error", "fatal_error", "service_unavailable", "request_timeout")


class SlackRefusedError(ChatError):
    def __init__(self, code: str) -> None:
        super().__init__(f"Slack said {code}")
        self.code = code


def web_client(token: str, base_url: str, session: aiohttp.ClientSession) -> AsyncWebClient:
    # The SDK's own retry after a dropped connection can post twice. The outbox checks for the post first.
    return AsyncWebClient(token, base_url=base_url, session=session, retry_handlers=[])


def http_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30))


@contextmanager
def slack_errors(*harmless: str) -> Iterator[None]:
    """Raises the core's errors in place of the SDK's, and ignores the error codes in `harmless`."""
    try:
        yield
    except SlackApiError as error:
        response = error.response
        # The SDK hands over aiohttp's own response when the body is not JSON.
        status = getattr(response, "status_code", None) or response.status
        data = getattr(response, "data", None)
        code = str(data.get("error") or "") if isinstance(data, dict) else ""
        if status == 429 or code == "ratelimited":
            seconds = response.headers.get("Retry-After", "")
            raise ChatUnavailableError("Slack's rate limit", int(seconds) if seconds.isdecimal() else 1) from error
        if status >= 500 or code in _TRANSIENT_CODES:
            raise ChatUnavailableError(f"Slack failed ({code or status})") from error
        if code not in harmless:
            raise SlackRefusedError(code or f"HTTP {status}") from error
    except (aiohttp.ClientError, TimeoutError) as error:
        raise ChatUnavailableError(f"Slack can't be reached ({str(error) or 'timed out'})") from error
