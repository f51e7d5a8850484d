"""Makes each channel's sandbox on first use, and keeps the number that run at once under the cap."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

import asyncssh

from core.errors import SandboxError, StoreError
from core.ports.gatekeeper import Gatekeeper
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.values import is_console
from sandboxes.client.incidents import Incidents
from sandboxes.client.sandbox import SshSandbox
from sandboxes.providers.base import ManagedProvider, Provider, ProviderContext
from sandboxes.providers.registry import kind_of, provider_for

# A sandbox that has just stopped by itself would have to start to be asked, and would wait for a slot for ever.
_IDLE_STOP_TIMEOUT_SECONDS = 20
_NETWORK_CHECK_SECONDS = 30
_UNREACHABLE = (SandboxError, OSError, asyncssh.Error)  # The channel's next task reports it.


class SandboxPool:
    def __init__(self, settings: Settings, channels: Channels, gatekeeper: Gatekeeper | None = None) -> None:
        self._settings = settings
        self._channels = channels
        self._gatekeeper = gatekeeper
        self._sandboxes: dict[str, SshSandbox] = {}
        self._starting: set[str] = set()
        self._slots_lock = asyncio.Lock()

    def get(self, channel: str) -> SshSandbox:
        if channel not in self._sandboxes:
            incidents = Incidents()
            context = ProviderContext(channel, self._channels, self._settings, incidents.add, self._gatekeeper)
            self._sandboxes[channel] = SshSandbox(context, incidents, partial(self._reserve_slot, channel))
        return self._sandboxes[channel]

    async def keep_networks(self, used_channels: Callable[[], Awaitable[Sequence[str]]]) -> None:
        """Serves the network of the running sandboxes, whose background jobs can't wait for the next task.

        It goes on for ever, since a connection can break, and another process of the bot can end.
        """
        while True:
            kinds = {kind_of(rules, self._settings) for rules in self._channels.all.values()}
            await asyncio.gather(*(self._restore_networks(kind) for kind in kinds - {"ssh"}))
            if any(rules.provider == "ssh" and rules.credentials for rules in self._channels.all.values()):
                with suppress(StoreError):
                    await asyncio.gather(*map(self._restore_proxy_on_host, await used_channels()))
            await asyncio.sleep(_NETWORK_CHECK_SECONDS)

    async def close(self) -> None:
        await asyncio.gather(*(sandbox.close() for sandbox in self._sandboxes.values()))

    async def _restore_networks(self, kind: str) -> None:
        for channel in await self._running_channels(kind):
            if is_console(channel):  # A console may have other settings than this process.
                continue
            provider = self.get(channel).provider
            if provider.name == kind:
                with suppress(*_UNREACHABLE):
                    await provider.restore_network()

    async def _restore_proxy_on_host(self, channel: str) -> None:
        if self._channels[channel].provider == "ssh" and self.get(channel).is_team_host:
            with suppress(*_UNREACHABLE):
                await self.get(channel).provider.restore_network()

    async def _running_channels(self, kind: str) -> list[str]:
        lister = provider_for(ProviderContext("console:main", self._channels, self._settings, Incidents().add), kind)
        assert isinstance(lister, ManagedProvider)
        with suppress(*_UNREACHABLE):
            async with asyncio.timeout(_NETWORK_CHECK_SECONDS):
                return [channel for channel, is_running in (await lister.list_sandboxes()).items() if is_running]
        return []

    @asynccontextmanager
    async def _reserve_slot(self, channel: str, provider: Provider) -> AsyncIterator[None]:
        if isinstance(provider, ManagedProvider) and not await provider.is_running():
            async with self._slots_lock:
                siblings = await provider.list_sandboxes()
                running = {sibling for sibling, is_running in siblings.items() if is_running}
                slot_holders = (running | self._starting) - {channel}
                if len(slot_holders) >= self._settings.shellhand_max_sandboxes:
                    await self._stop_an_idle_sandbox(running - self._starting, provider.name)
                self._starting.add(channel)
        try:
            yield
        finally:
            self._starting.discard(channel)

    async def _stop_an_idle_sandbox(self, channels: set[str], provider_name: str) -> None:
        """Stops the least recently used of these channels' sandboxes that has nothing running."""
        sandboxes = [self.get(channel) for channel in channels]
        for sandbox in sorted(sandboxes, key=lambda sandbox: sandbox.used_at):
            with suppress(SandboxError, TimeoutError):
                async with asyncio.timeout(_IDLE_STOP_TIMEOUT_SECONDS):
                    if sandbox.name == provider_name and await sandbox.stop_if_idle():
                        return
        raise SandboxError(
            f"All {self._settings.shellhand_max_sandboxes} sandboxes that may run at once are busy. Try again later, "
            "stop one with `shellhand sandboxes stop`, or raise SHELLHAND_MAX_SANDBOXES."
        )
