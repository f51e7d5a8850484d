"""The variables with which programs in a sandbox use its credentials."""

from collections.abc import Iterator

from core.settings.credential_table import CredentialTable
from sandboxes.network.credentials.checks import name_of
from sandboxes.network.credentials.vault import Vault

_GITHUB_VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_ENTERPRISE_TOKEN")


def credential_variables(vault: Vault) -> dict[str, str]:
    variables: dict[str, str] = {}
    git_settings: list[tuple[str, str]] = []
    for label, table in reversed(vault.tables.items()):  # Where two have the same host, git and gh get the first.
        placeholder = vault.placeholder(label)
        variables |= _for_gh(table, placeholder) | {table.env: placeholder}
        git_settings += _for_git(table, placeholder)
    for index, (key, value) in enumerate(git_settings):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        variables["GIT_CONFIG_COUNT"] = str(index + 1)
    return variables


def _for_git(table: CredentialTable, placeholder: str) -> Iterator[tuple[str, str]]:
    """git reads no token from the environment by itself."""
    helper = f"!f() {{ echo username=x-access-token; echo password={placeholder}; }}; f"
    for address in table.addresses:
        for scheme in ("https", "http"):
            key = f"credential.{scheme}://{name_of(address)}.helper"
            yield key, ""  # This clears the helpers that the host has.
            yield key, helper
        yield f"url.https://{name_of(address)}/.insteadOf", f"git@{address[0]}:"


def _for_gh(table: CredentialTable, placeholder: str) -> dict[str, str]:
    hosts = [name_of(address) for address in table.addresses]
    if "api.github.com" in hosts:
        return {} if table.env in _GITHUB_VARIABLES[:2] else {"GH_TOKEN": placeholder}
    if "github.com" in hosts or not (table.app_id or table.env in _GITHUB_VARIABLES):
        return {}
    return {"GH_HOST": hosts[0], "GH_TOKEN" if hosts[0].endswith(".ghe.com") else "GH_ENTERPRISE_TOKEN": placeholder}
