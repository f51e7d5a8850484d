"""Gets a GitHub App's short-lived tokens, and renews them."""

import asyncio
from collections.abc import Sequence
from http import HTTPStatus

from cachetools import TTLCache

from core.settings.credential_table import CredentialTable
from core.settings.repos import Repo
from sandboxes.network.credentials.github_api import GitHubError, app_jwt, call_github

_KEEP_SECONDS = 50 * 60  # A token lasts an hour.


class AppTokens:
    def __init__(self) -> None:
        self._tokens: TTLCache[object, str] = TTLCache(16, _KEEP_SECONDS)
        self._lock = asyncio.Lock()

    async def token(self, table: CredentialTable, key: str, repos: Sequence[Repo], target: str) -> str:
        """The token reaches only the channel's own repositories, if the channel has any there."""
        scope = _of_one_owner([repo for repo in repos if table.address_for(repo.host, repo.port)], target)
        identity = (table, key, scope)
        async with self._lock:
            token = self._tokens.get(identity) or await _new_token(table, key, scope)
            return self._tokens.setdefault(identity, token)

    def forget(self) -> None:
        self._tokens.clear()


def _of_one_owner(repos: Sequence[Repo], target: str) -> tuple[Repo, ...]:
    """Each owner has an installation of its own. The request gets that of the owner in its path, or else the first."""
    named = [repo for repo in repos if f"/{repo.owner}/".lower() in target.lower()]
    owner = next((repo.owner.lower() for repo in [*named, *repos]), None)
    return tuple(repo for repo in repos if repo.owner.lower() == owner)


async def _new_token(table: CredentialTable, key: str, repos: Sequence[Repo]) -> str:
    login = app_jwt(table, key)
    installation = await (_installation_on(repos[0], table, login) if repos else _only_installation(table, login))
    scope = {"repositories": [repo.name for repo in repos]} if repos else {}
    answer = await call_github(table, login, f"/app/installations/{installation}/access_tokens", scope)
    return str(answer["token"])


async def _installation_on(repo: Repo, table: CredentialTable, login: str) -> int:
    try:
        return int((await call_github(table, login, f"/repos/{repo.path}/installation"))["id"])
    except GitHubError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        raise GitHubError(f"The GitHub App is not installed on {repo.path}. Install it there.") from None


async def _only_installation(table: CredentialTable, login: str) -> int:
    installations = await call_github(table, login, "/app/installations")
    if not installations:
        raise GitHubError("The GitHub App is not installed anywhere. Install it from its page on GitHub.")
    if len(installations) > 1:
        raise GitHubError("The GitHub App is installed for several owners. Name the channel's `repos`, to choose one.")
    return int(installations[0]["id"])
