"""Makes Slack's Web API client, and turns its failures into the core's errors."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from http import HTTPStatus

import aiohttp
from aiohttp import ClientHandlerType, ClientMiddlewareType, ClientRequest, ClientResponse
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from yarl import URL

from core.errors import ChatError, ChatUnavailableError
from core.settings.connection_failures import explain_failure
from core.settings.proxies import proxy_for

_TRANSIENT_CODES = ("internal_error", "fatal_error", "service_unavailable", "request_timeout")


class SlackRefusedError(ChatError):
    def __init__(self, code: str) -> None:
        super().__init__(f"Slack said {code}")
        self.code = code


class NotSlackError(ChatUnavailableError):
    """Something else answered, such as a proxy with a page of its own. That says nothing about the request."""

    def __init__(self, response: ClientResponse) -> None:
        super().__init__(f"the answer from {response.url.host} is not Slack's (HTTP {response.status})")
        self.status = response.status


@asynccontextmanager
async def web_client(token: str, base_url: str) -> AsyncIterator[AsyncWebClient]:
    async with http_session(_check_reply) as session:
        # The SDK's own retry after a dropped connection can post twice. The outbox checks for the post first.
        yield AsyncWebClient(token, base_url=base_url, session=session, retry_handlers=[])


def http_session(middleware: ClientMiddlewareType) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30), middlewares=[middleware, _route])


@contextmanager
def slack_errors(*harmless: str) -> Iterator[None]:
    """Raises the core's errors in place of the SDK's, and ignores the error codes in `harmless`."""
    try:
        yield
    except SlackApiError as error:
        status = error.response.status_code
        code = str(error.response.get("error") or f"HTTP {status}")
        if code == "ratelimited":
            raise _rate_limit(error.response.headers.get("Retry-After", "")) from error
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or code in _TRANSIENT_CODES:
            raise ChatUnavailableError(f"Slack failed ({code})") from error
        if code not in harmless:
            raise SlackRefusedError(code) from error
    except (aiohttp.ClientError, TimeoutError) as error:
        raise ChatUnavailableError(f"Slack can't be reached ({str(error) or 'timed out'})") from error


async def _route(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    """The SDK picks one proxy for every host, and ignores NO_PROXY."""
    proxy = proxy_for(request.url)
    request.update_proxy(URL(proxy) if proxy else None, None, None)
    try:
        return await send(request)
    except aiohttp.ClientError as error:
        if cause := explain_failure(error, request.url):
            raise ChatUnavailableError(f"Slack can't be reached: {cause}") from None  # The error holds the password.
        raise


async def _check_reply(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    response = await send(request)
    body = await response.read()
    if response.status == HTTPStatus.TOO_MANY_REQUESTS:
        raise _rate_limit(response.headers.get("Retry-After", ""))
    if "Authorization" in request.headers:
        is_from_slack = response.content_type == "application/json" and _has_verdict(body)
    else:  # Only an upload has no token, and its host answers in a few plain words.
        is_from_slack = not body.lstrip().startswith(b"<") and response.status < HTTPStatus.INTERNAL_SERVER_ERROR
    if not is_from_slack:
        raise NotSlackError(response)
    return response


def _has_verdict(body: bytes) -> bool:
    try:
        answer = json.loads(body)
    except ValueError:
        return False
    return isinstance(answer, dict) and "ok" in answer


def _rate_limit(retry_after: str) -> ChatUnavailableError:
    return ChatUnavailableError("Slack's rate limit", int(retry_after) if retry_after.isdecimal() else 1)
