"""The few calls that shellhand itself makes to GitHub."""

import time
from typing import Any

import aiohttp
import jwt

from core.errors import SettingsError
from core.settings.connection_failures import explain_failure
from core.settings.credential_secrets import parse_app_key
from core.settings.credential_table import CredentialTable
from core.settings.proxies import proxy_for
from core.text.cutting import clip
from sandboxes.network.certificates import client_context

_TIMEOUT = aiohttp.ClientTimeout(total=20)
_CLOCK_DRIFT_SECONDS = 60
_JWT_SECONDS = 540  # GitHub refuses one that lasts more than ten minutes.


class GitHubError(SettingsError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def api_url(table: CredentialTable) -> str:
    hosts = [host.lower() for host in table.hosts]
    if "github.com" in hosts:
        return "https://api.github.com"
    own_api = next((host for host in hosts if host.startswith("api.")), None)
    return f"https://{own_api}" if own_api else f"https://{hosts[0]}/api/v3"


def app_jwt(table: CredentialTable, key: str) -> str:
    """Returns what the App itself logs in with."""
    now = int(time.time())
    claims = {"iat": now - _CLOCK_DRIFT_SECONDS, "exp": now + _JWT_SECONDS, "iss": table.app_id}
    return jwt.encode(claims, parse_app_key(key, table.secret_variable), "RS256")


async def call_github(table: CredentialTable, token: str, path: str, body: dict[str, Any] | None = None) -> Any:
    """Gets the path, or posts the body to it. Raises `GitHubError`."""
    url = api_url(table) + path
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
    try:
        async with aiohttp.ClientSession(timeout=_TIMEOUT, headers=headers, proxy=proxy_for(url)) as session:
            method = "GET" if body is None else "POST"
            response = await session.request(method, url, json=body, ssl=client_context(), allow_redirects=False)
            answer = await response.json()
    except aiohttp.ContentTypeError as error:
        raise GitHubError(f"{url} does not answer as GitHub does (HTTP {error.status}).") from None
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        cause = explain_failure(error, url) or str(error) or "no answer in time"
        raise GitHubError(f"GitHub can't be reached at {api_url(table)}: {cause}.") from None
    if response.status // 100 != 2:
        message = clip(str(answer.get("message", "") if isinstance(answer, dict) else ""), 200).rstrip(".")
        raise GitHubError(f"GitHub refused (HTTP {response.status}): {message}.", response.status)
    return answer
