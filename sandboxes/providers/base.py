"""A provider only yields a way to reach an sshd."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable
from urllib.parse import quote, unquote

import asyncssh

from core.settings.channel_settings import ChannelSettings
from core.settings.channels import Channels
from core.settings.environment import Settings
from sandboxes.network.proxy import EgressProxy

# A connection that has gone silent is noticed within 15 seconds.
SSH_OPTIONS: dict[str, Any] = {
    "keepalive_interval": 5,
    "keepalive_count_max": 2,
    "connect_timeout": 15,
    "agent_forwarding": False,
    "x11_forwarding": False,
    "request_pty": False,
    "env": {},  # These two override SetEnv and SendEnv: none of the bot's variables enters a sandbox.
    "send_env": [],
}


@dataclass(frozen=True)
class Site:
    """Whose sandbox it is."""

    channel: str
    channels: Channels
    settings: Settings
    report: Callable[[str], None]  # Tells the thread and the model, as of a refused connection.

    @property
    def rules(self) -> ChannelSettings:
        return self.channels[self.channel]

    @property
    def limits(self) -> str:
        """For the warden."""
        return self.rules.model_dump_json(include={"memory_mb", "max_processes", "disk_mb", "idle_seconds"})

    def proxy(self) -> EgressProxy:
        return EgressProxy(self.channel, lambda: self.rules, self.settings.shellhand_debian_mirror, self.report)


class Provider(Protocol):
    """Methods raise `SandboxError` where trying again would not help."""

    name: str
    linger_seconds: float | None  # How long an unused connection is kept. None for ever.
    persistent_folders: tuple[str, ...]  # Those that outlast an idle stop, unless all do.

    async def connect(self) -> asyncssh.SSHClientConnection:
        """Starts the sandbox if need be."""

    async def close(self) -> None:
        """Leaves the sandbox as it is."""


@runtime_checkable
class Maker(Provider, Protocol):
    """One that makes its sandboxes, unlike a team's own host."""

    async def is_running(self) -> bool: ...

    async def stop(self) -> None:
        """Ends its programs, and keeps its files."""

    async def remove(self) -> None: ...

    async def disk_use(self) -> int | None:
        """In bytes, if it can be told without starting it."""

    async def siblings(self) -> dict[str, bool]:
        """Each channel that has a sandbox of this kind from this bot, and whether that is running."""


def folder_name(channel: str) -> str:
    """Safe in a path, and different for each channel."""
    platform, _, name = channel.partition(":")
    return f"{platform}-{quote(name, safe='')}"


def channel_of(folder: str) -> str:
    return unquote(folder.replace("-", ":", 1))
