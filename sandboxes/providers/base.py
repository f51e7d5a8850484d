"""A provider only yields a way to reach an sshd."""

from typing import Any, Protocol
from urllib.parse import quote

import asyncssh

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


class Provider(Protocol):
    name: str

    async def connect(self) -> asyncssh.SSHClientConnection:
        """Starts the sandbox if need be. Raises `SandboxError` where trying again would not help."""

    async def close(self) -> None: ...


def folder_name(channel: str) -> str:
    """Safe in a path, and different for each channel."""
    platform, _, name = channel.partition(":")
    return f"{platform}-{quote(name, safe='')}"
