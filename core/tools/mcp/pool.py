"""The MCP servers of all channels. Each process has its own connections to them."""

import asyncio
from collections.abc import Callable

from core.ports.sandbox import Sandbox
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.tools.mcp.server import Server

_IDLE_SECONDS = 600


class ServerPool:
    def __init__(self, settings: Settings, channels: Channels, sandboxes: Callable[[str], Sandbox]) -> None:
        self._settings = settings
        self._channels = channels
        self._sandboxes = sandboxes
        self._servers: dict[tuple[str, str], Server] = {}
        self._replaced: list[Server] = []  # Each ends by itself once it is idle, so a call in flight is not cut off.

    def of(self, channel: str) -> dict[str, Server]:
        """Follows the settings. This starts nothing."""
        return {label: self._get(channel, label) for label in self._channels[channel].mcp}

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in [*self._servers.values(), *self._replaced]))

    def _get(self, channel: str, label: str) -> Server:
        table = self._channels.named.mcp[label]
        token = self._settings.variables.get(table.token_env or "")
        server = self._servers.get((channel, label))
        if server and (server.table, server.token) == (table, token):
            return server
        if server:
            self._replaced.append(server)
        idle_seconds = min(_IDLE_SECONDS, self._channels[channel].idle_seconds)
        server = Server(label, table, token, self._sandboxes(channel), idle_seconds, self._settings.masker.hide)
        self._servers[channel, label] = server
        return server
