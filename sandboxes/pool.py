"""Each channel's sandbox, made on first use."""

import asyncio
from collections.abc import Callable

from core.channels import Channels
from core.settings import Settings
from sandboxes.providers.base import Provider
from sandboxes.providers.local.provider import LocalProvider
from sandboxes.providers.ssh import SshProvider
from sandboxes.sandbox import SshSandbox


class SandboxPool:
    def __init__(self, settings: Settings, channels: Channels) -> None:
        self._sandboxes: dict[str, SshSandbox] = {}
        self._channels = channels
        self._providers: dict[str, Callable[[str], Provider]] = {
            "local": lambda channel: LocalProvider(channel, settings),
            "ssh": lambda channel: SshProvider(channels[channel]),
        }

    def get(self, channel: str) -> SshSandbox:
        if channel not in self._sandboxes:
            provider = self._providers[self._channels[channel].provider](channel)
            self._sandboxes[channel] = SshSandbox(channel, provider)
        return self._sandboxes[channel]

    async def close(self) -> None:
        await asyncio.gather(*(sandbox.close() for sandbox in self._sandboxes.values()))
