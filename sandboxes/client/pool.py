"""Each channel's sandbox, made on first use, with no more running at once than the cap allows."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from core.errors import SandboxError
from core.settings.channels import Channels
from core.settings.environment import Settings
from sandboxes.client.incidents import Incidents
from sandboxes.client.sandbox import SshSandbox
from sandboxes.providers.base import Maker, Provider, Site

_REST_SECONDS = 20


class SandboxPool:
    def __init__(self, settings: Settings, channels: Channels) -> None:
        self._settings, self._channels = settings, channels
        self._sandboxes: dict[str, SshSandbox] = {}
        self._starting: set[str] = set()
        self._counting = asyncio.Lock()

    def get(self, channel: str) -> SshSandbox:
        if channel not in self._sandboxes:
            incidents = Incidents()
            site = Site(channel, self._channels, self._settings, incidents.add)
            self._sandboxes[channel] = SshSandbox(site, incidents, partial(self._room_for, channel))
        return self._sandboxes[channel]

    async def close(self) -> None:
        await asyncio.gather(*(sandbox.close() for sandbox in self._sandboxes.values()))

    @asynccontextmanager
    async def _room_for(self, channel: str, provider: Provider) -> AsyncIterator[None]:
        if isinstance(provider, Maker) and not await provider.is_running():
            async with self._counting:
                running = {other for other, is_running in (await provider.siblings()).items() if is_running}
                if len((running | self._starting) - {channel}) >= self._settings.shellhand_max_sandboxes:
                    await self._rest_one(running - self._starting, provider.name)
                self._starting.add(channel)
        try:
            yield
        finally:
            self._starting.discard(channel)

    async def _rest_one(self, channels: set[str], kind: str) -> None:
        """The one that was used longest ago, among those with nothing running."""
        for sandbox in sorted((self.get(channel) for channel in channels), key=lambda sandbox: sandbox.used_at):
            with suppress(SandboxError, TimeoutError):
                async with asyncio.timeout(_REST_SECONDS):  # One that has just stopped would wait for room itself.
                    if sandbox.name == kind and await sandbox.rest():
                        return
        raise SandboxError(
            f"All {self._settings.shellhand_max_sandboxes} sandboxes that may run at once are busy. Try again later, "
            "stop one with `shellhand sandboxes stop`, or raise SHELLHAND_MAX_SANDBOXES."
        )
