"""The client of the Messages API. It makes one try."""

import anthropic
import httpx2

from core.models.refusals import RefusalError, TransientError
from core.models.server import TIMEOUT, Json, UnreadableError, http_options, retry_after, unreachable
from core.settings.model_access import ModelAccess
from core.settings.model_address import base_url_for, is_anthropic
from core.settings.proxies import proxy_for_model
from core.values import storable

# An error in the middle of a stream comes with the status 200, so its type has to tell.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}
_BROKEN_OFF = "The model's server broke off its reply."


class AnthropicServer:
    def __init__(self, access: ModelAccess) -> None:
        self.access = access
        url = base_url_for("anthropic", access.url)
        self._client = anthropic.AsyncAnthropic(
            base_url=str(url.with_query(None)),
            api_key=access.key or "none",  # With none at all, the SDK would look for one on this machine.
            default_query=dict(url.query),
            # The SDK sends a bearer token. Older gateways read only this header.
            default_headers={"x-api-key": access.key} if access.key and not is_anthropic(url) else None,
            max_retries=0,
            timeout=TIMEOUT,
            open_telemetry=False,
            http_client=anthropic.DefaultAsyncHttpxClient(**http_options(proxy_for_model(url))),
        )

    async def post(self, path: str, body: Json) -> Json:
        try:
            message = await self._stream(body)
        except anthropic.APIStatusError as error:
            raise RefusalError(storable(error.body), _status_of(error), retry_after(error.response)) from error
        except anthropic.APIConnectionError as error:
            raise unreachable(error, self.access) from error
        except httpx2.HTTPError as error:
            raise TransientError(_BROKEN_OFF) from error
        except (AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise UnreadableError from error  # The SDK trusts each event's shape and order.
        if not message.get("stop_reason"):
            raise TransientError(_BROKEN_OFF)
        return dict(storable(message))

    async def aclose(self) -> None:
        await self._client.close()

    async def _stream(self, body: Json) -> Json:
        """A long reply needs a stream, or an idle connection may be cut on the way."""
        # As `extra_body`, a long history is not walked through in search of the SDK's own types.
        opening = self._client.messages.stream(
            model=body["model"], max_tokens=body["max_tokens"], messages=[], extra_body=body
        )
        async with opening as stream:
            message = await stream.get_final_message()
        return message.to_dict(mode="json", warnings=False)


def _status_of(error: anthropic.APIStatusError) -> int:
    if error.status_code != 200:
        return error.status_code
    match error.body:
        case {"error": {"type": str(kind)}} if kind in _STATUS_OF_TYPE:
            return _STATUS_OF_TYPE[kind]
    return 500
