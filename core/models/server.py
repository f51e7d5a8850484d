"""What the clients of all APIs have in common."""

import ssl
from contextlib import suppress
from typing import Any, Protocol

import httpx2

from core.models.refusals import TransientError
from core.settings.connection_failures import explain_failure
from core.settings.model_access import ModelAccess

Json = dict[str, Any]

# `RetryingModel` keeps the time of a reply. An SDK's clock restarts with each byte.
TIMEOUT = httpx2.Timeout(None, connect=10)


class Server(Protocol):
    access: ModelAccess

    async def post(self, path: str, body: Json) -> Json:
        """Makes one try. Raises `RefusalError`, `UnreadableError` or `TransientError`."""

    async def aclose(self) -> None: ...


class UnreadableError(Exception):
    """The reply has no shape that its API knows."""


def http_options(proxy: str | None) -> dict[str, Any]:
    # Left to itself, httpx would trust SSL_CERT_FILE alone.
    return {"verify": ssl.create_default_context(), "proxy": proxy, "trust_env": False}


def unreachable(error: Exception, access: ModelAccess) -> TransientError:
    problem = f"The model's server ({access.url.host_port_subcomponent}) can't be reached"
    if cause := explain_failure(error, str(access.url)):
        return TransientError(f"{problem}: {cause}.")
    return TransientError(f"{problem}. Check {access.setting_names.url} and the network.")


def retry_after(response: httpx2.Response) -> float:
    with suppress(ValueError):
        return max(0, float(response.headers.get("retry-after", "")))
    return 0
