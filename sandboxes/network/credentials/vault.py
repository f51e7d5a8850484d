"""One channel's credentials: the placeholders that its sandbox has, and the values behind them."""

import hmac
from collections.abc import Callable
from functools import cached_property

from cachetools import LRUCache

from core.settings.channels import Channels
from core.settings.credential_secrets import read_secret
from core.settings.credential_table import CredentialTable
from core.settings.environment import Settings
from core.settings.network import Address
from core.settings.repos import parse_repos
from sandboxes.network.credentials.authority import Authority
from sandboxes.network.credentials.github_app import AppTokens

_MAX_REMEMBERED_VALUES = 8


class Vault:
    def __init__(self, channel: str, channels: Channels, settings: Settings, read_seed: Callable[[], str]) -> None:
        self.channel = channel
        self._channels = channels
        self._settings = settings
        self._read_seed = read_seed
        self._app_tokens = AppTokens()
        # A server may still hold a value that has been replaced since.
        self._used: LRUCache[str, None] = LRUCache(_MAX_REMEMBERED_VALUES)

    @property
    def tables(self) -> dict[str, CredentialTable]:
        return self._channels.credentials_of(self.channel)

    @cached_property
    def authority(self) -> Authority:
        return Authority(self._derive("authority"))

    @cached_property
    def tag(self) -> str:
        """Tells this bot's channel from any other on a host, and is no secret."""
        return self._derive("tag")[:8].hex()

    @cached_property
    def proxy_login(self) -> str:
        """On a team's own host, other accounts can reach the proxy's port."""
        return f"shellhand:{self._derive('proxy login')[:16].hex()}"

    def tables_for(self, address: Address) -> dict[str, CredentialTable]:
        return {label: table for label, table in self.tables.items() if table.address_for(*address)}

    def placeholder(self, label: str) -> str:
        return f"shellhand_placeholder_{self._derive(f'placeholder {label}')[:16].hex()}"

    async def value(self, label: str, table: CredentialTable, target: str) -> str:
        """Raises `SettingsError`. `target` is the path of the request, which may name a repository."""
        value = read_secret(label, table, self._settings.variables)
        if table.app_id:
            repos = parse_repos(self._channels[self.channel].repos)
            value = await self._app_tokens.token(table, value, repos, target)
        self._used[value] = None
        return value

    def note_rejection(self) -> None:
        """An App's token may have been revoked, so the next request gets a new one."""
        self._app_tokens.forget()

    def known_values(self) -> tuple[str, ...]:
        """Returns all that no reply may bring into the sandbox."""
        current = [self._settings.variable(table.env) for table in self.tables.values() if not table.app_id]
        return tuple(dict.fromkeys([*filter(None, current), *self._used]))

    @cached_property
    def _seed(self) -> bytes:
        return self._read_seed().encode()

    def _derive(self, purpose: str) -> bytes:
        return hmac.digest(self._seed, f"{self.channel} {purpose}".encode(), "sha256")
