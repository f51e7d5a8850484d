"""What a provider implements, what it is given, and what all providers share."""

import socket
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol, runtime_checkable
from urllib.parse import quote, unquote

import asyncssh

from core.ports.gatekeeper import Gatekeeper
from core.settings.channel_settings import ChannelSettings
from core.settings.channels import Channels
from core.settings.environment import Settings
from sandboxes.network.credentials.interception import Interceptor
from sandboxes.network.credentials.vault import Vault
from sandboxes.network.policy import EgressPolicy
from sandboxes.providers.identity import CREDENTIAL_SEED, read_identity

SSH_OPTIONS: dict[str, Any] = {
    # A connection that has gone silent is noticed within 15 seconds.
    "keepalive_interval": 5,
    "keepalive_count_max": 2,
    "connect_timeout": 15,
    "agent_forwarding": False,
    "x11_forwarding": False,
    "request_pty": False,
    # These two override SetEnv and SendEnv, so that none of the bot's variables enters a sandbox.
    "env": {},
    "send_env": [],
}


@dataclass(frozen=True)
class ProviderContext:
    """The channel that a sandbox belongs to, and the settings that govern the sandbox."""

    channel: str
    channels: Channels
    settings: Settings
    report: Callable[[str], None]  # Tells the thread and the model of an incident, such as a refused connection.
    gatekeeper: Gatekeeper | None = None  # Without one, no credential is used.

    @property
    def rules(self) -> ChannelSettings:
        """The channel's settings as they are now. They change when the settings file is reloaded."""
        return self.channels[self.channel]

    @property
    def watchdog_limits(self) -> str:
        """The watchdog's argument, as JSON. Docker remakes a stopped container whose text differs from this."""
        return self.rules.model_dump_json(include={"memory_mb", "max_processes", "disk_mb", "idle_seconds"})

    @cached_property
    def vault(self) -> Vault:
        read_seed = partial(read_identity, self.settings.shellhand_home, CREDENTIAL_SEED)
        return Vault(self.channel, self.channels, self.settings, read_seed)

    def make_policy(self) -> EgressPolicy:
        mirror = self.settings.shellhand_debian_mirror
        return EgressPolicy(self.channel, lambda: self.rules, lambda: self.vault.tables, mirror, self.report)

    def make_interceptor(self) -> Interceptor:
        return Interceptor(self.vault, self.gatekeeper, self.settings.shellhand_home, self.report)


class Provider(Protocol):
    """Connects to one channel's sandbox. Its methods raise `SandboxError` where trying again would not help."""

    name: str
    persistent_folders: tuple[str, ...]  # These folders outlast an idle stop. Empty means that all do.

    @property
    def linger_seconds(self) -> float | None:
        """An unused connection is kept this long. None keeps it for ever."""

    async def connect(self) -> asyncssh.SSHClientConnection:
        """Returns a new connection, and starts the sandbox first if need be."""

    async def restore_network(self) -> None:
        """Offers the running sandbox this process's proxy, unless it has done so already. It starts nothing."""

    def note_step(self) -> None:
        """Says that this process is about to start something, whose traffic it should therefore serve."""
        return

    def variables(self) -> dict[str, str]:
        """Returns what programs need to find the proxy, if the sandbox does not have that from its start."""
        return {}

    async def close(self) -> None:
        """Frees what the provider holds in the bot, and leaves the sandbox as it is."""


@runtime_checkable
class ManagedProvider(Provider, Protocol):
    """A provider that makes, stops and removes its sandboxes. The provider of a team's own host does not."""

    async def is_running(self) -> bool: ...

    async def stop(self) -> None:
        """Ends the sandbox's programs, and keeps its files."""

    async def remove(self) -> None:
        """Deletes the sandbox with its files."""

    async def disk_use(self) -> int | None:
        """Returns the sandbox's size in bytes, or None if that can't be told without starting it."""

    async def list_sandboxes(self) -> dict[str, bool]:
        """Maps each channel for which this bot has made a sandbox of this kind to whether that sandbox is running."""


async def log_in_as_root(
    sock: socket.socket, client_key: asyncssh.SSHKey, host_key: asyncssh.SSHKey
) -> asyncssh.SSHClientConnection:
    """Opens SSH over a socket to a sandbox that shellhand made. The user's SSH settings and agent play no part."""
    return await asyncssh.connect(
        "sandbox",
        sock=sock,
        username="root",
        config=None,
        agent_path=None,
        client_keys=[client_key],
        known_hosts=([host_key.convert_to_public()], [], []),
        **SSH_OPTIONS,
    )


def folder_name(channel: str) -> str:
    """Returns a name that is safe in a path, and different for each channel."""
    platform, _, name = channel.partition(":")
    return f"{platform}-{quote(name, safe='')}"


def channel_of(folder: str) -> str:
    """Reverses `folder_name`."""
    return unquote(folder.replace("-", ":", 1))
