"""The way to a channel's sandbox: a link that is made anew whenever it breaks, to wherever the settings say."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

import asyncssh
import structlog

from core.errors import SandboxError
from sandboxes.client.incidents import Incidents
from sandboxes.client.link import Link, LinkLostError
from sandboxes.providers.base import Maker, Provider, Site, folder_name
from sandboxes.providers.registry import kind_of, provider_for

log = structlog.get_logger()

Room = Callable[[Provider], AbstractAsyncContextManager[None]]  # Entered while a sandbox may have to start.

_ATTEMPTS = 4
_GRACE_SECONDS = 30  # A reply this late is not coming.
_RECONNECT_SECONDS = 60  # For a host that has answered before: long enough for its sshd to restart.
_UNREACHABLE = (OSError, asyncssh.Error, LinkLostError)


class Connection:
    def __init__(self, site: Site, incidents: Incidents, room: Room) -> None:
        self._site, self._incidents, self._room = site, incidents, room
        self.used_at = 0.0
        self._link: Link | None = None
        self._connecting = asyncio.Lock()
        self._calls, self._resting = 0, asyncio.Lock()
        self._passed_in: dict[str, str] = {}
        self._accepted_pod_network = False
        self._choose_provider()

    async def follow_settings(self) -> None:
        """Before new work. A stop must first go to where the work is."""
        if self._has_moved() and await self._may_leave():
            async with self._connecting:
                if self._has_moved() and not self._calls:
                    await self._move()
        is_fenced_in_anew = self._accepted_pod_network and not self._site.rules.accept_pod_network
        if self._link and (self._passed_in != self._variables() or is_fenced_in_anew):
            await self._link.close()  # What is running is joined over the next one.

    async def remove(self) -> None:
        """Deletes the sandbox, if it is one that shellhand has made."""
        async with self._connecting:
            if self._link:
                await self._link.close()
            if isinstance(self.provider, Maker):
                await self.provider.remove()

    async def rest(self) -> bool:
        """Stops it, unless something is running in it."""
        assert isinstance(self.provider, Maker)
        async with self._resting:
            if self._calls or not (await self._request("prepare_to_rest", 0, {}))["is_idle"]:
                return False
            async with self._connecting:
                if self._link:
                    await self._link.close()
                await self.provider.stop()
        return True

    async def close(self) -> None:
        """Leaves the sandbox, and whatever runs in it, as it is."""
        if self._link:
            await self._link.close()
        await self.provider.close()

    async def call(self, operation: str, seconds: float, /, **arguments: Any) -> dict[str, Any]:
        async with self._resting:  # Nothing starts between the finding that it is idle and its stop.
            self._calls += 1
        try:
            return await self._request(operation, seconds, arguments)
        finally:
            self._calls -= 1

    async def _request(self, operation: str, seconds: float, arguments: dict[str, Any]) -> dict[str, Any]:
        # Asking again is safe: the host's receipts turn a second request into a wait for the first.
        first = None
        for _ in range(_ATTEMPTS):
            link = await self.link()
            first, self.used_at = first or link, time.monotonic()
            if link.instance != first.instance:  # The receipts went with it.
                raise SandboxError("The sandbox was reset while this was running.")
            try:
                async with asyncio.timeout(seconds + _GRACE_SECONDS):
                    reply = await link.call(operation, arguments)
            except (LinkLostError, TimeoutError):
                log.warning("sandbox connection lost", channel=self._site.channel)
                await link.close()
                continue
            for incident in reply.get("incidents", ()):
                self._incidents.add(str(incident))
            if "error" in reply:
                raise SandboxError(f"The sandbox ({self.provider.name}) failed: {reply['error']}")
            return dict(reply["result"])
        raise SandboxError(f"The connection to the sandbox ({self.provider.name}) keeps dropping.")

    async def link(self) -> Link:
        deadline = time.monotonic() + (_RECONNECT_SECONDS if self._link else 1)
        pause = 0.1
        async with self._connecting:
            while not (self._link and self._link.is_open):
                try:
                    self._accepted_pod_network = self._site.rules.accept_pod_network
                    async with self._room(self.provider):
                        connection = await self.provider.connect()
                    self._passed_in, folder = self._variables(), folder_name(self._site.channel)
                    async with asyncio.timeout(_GRACE_SECONDS):
                        self._link = await Link.start(connection, self.provider.name, folder, self._passed_in)
                    if self.provider.linger_seconds:
                        self._link.close_when_unused(self.provider.linger_seconds)
                except _UNREACHABLE as error:
                    if time.monotonic() > deadline:
                        self._link, cause = None, str(error) or "no answer in time"
                        raise SandboxError(
                            f"The sandbox ({self.provider.name}) can't be reached: {cause}. "
                            "Check that the host is up and its sshd is running."
                        ) from error
                    await asyncio.sleep(pause)
                    pause = min(pause * 2, 5)
            return self._link

    def _variables(self) -> dict[str, str]:
        return {name: self._site.settings.variable(name) or "" for name in self._site.rules.env}

    def _choose_provider(self) -> None:
        self._chosen_by = self._site.rules
        self.provider = provider_for(self._site, kind_of(self._chosen_by, self._site.settings))

    def _has_moved(self) -> bool:
        now, then = self._site.rules, self._chosen_by
        return (now.sandbox, now.ssh_key, now.known_hosts) != (then.sandbox, then.ssh_key, then.known_hosts)

    async def _may_leave(self) -> bool:
        """One that shellhand has made is kept while it runs. That of a channel which seemed private was a stand-in."""
        if not isinstance(self.provider, Maker) or self._chosen_by.is_plain != self._site.rules.is_plain:
            return True
        return not (self._link and self._link.is_open) and not await self._is_still_running(self.provider)

    async def _is_still_running(self, provider: Maker) -> bool:
        try:
            return await provider.is_running()
        except SandboxError:  # That it can't be reached may be why the settings were changed.
            return False

    async def _move(self) -> None:
        old, was_used = self.provider.name, bool(self._link)
        await self.close()
        self._link = None
        self._choose_provider()
        if was_used and self.provider.name != old:
            self._incidents.add(f"this ran on {self.provider.name}; the earlier files and programs are on {old}")
