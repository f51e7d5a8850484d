"""Listens on a sandbox's loopback ports from the bot, over SSH."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress

import asyncssh

Address = tuple[str, int]
Accept = Callable[[asyncssh.SSHReader[bytes], asyncssh.SSHWriter[bytes]], None]

_RECHECK_SECONDS = 0.5


class ForwardedPorts:
    def __init__(self, wanted: Callable[[], Mapping[Address, Accept]]) -> None:
        self._wanted = wanted
        self._keepers: dict[asyncssh.SSHClientConnection, asyncio.Task[None]] = {}

    @property
    def is_connected(self) -> bool:
        return bool(self._keepers)

    async def offer_over(self, connection: asyncssh.SSHClientConnection) -> None:
        """While the connection lasts, this follows the settings, and takes over the ports that others let go of."""
        listeners: dict[Address, asyncssh.SSHListener] = {}
        await self._update(connection, listeners)
        self._keepers[connection] = asyncio.create_task(self._keep(connection, listeners))

    async def close(self) -> None:
        keepers = list(self._keepers.values())
        for connection, keeper in self._keepers.items():
            connection.abort()
            keeper.cancel()
        self._keepers.clear()
        await asyncio.gather(*keepers, return_exceptions=True)

    async def _keep(
        self, connection: asyncssh.SSHClientConnection, listeners: dict[Address, asyncssh.SSHListener]
    ) -> None:
        while not connection.is_closed():
            await asyncio.sleep(_RECHECK_SECONDS)
            await self._update(connection, listeners)
        del self._keepers[connection]

    async def _update(
        self, connection: asyncssh.SSHClientConnection, listeners: dict[Address, asyncssh.SSHListener]
    ) -> None:
        wanted = self._wanted()
        for address in listeners.keys() - wanted.keys():
            listeners.pop(address).close()
        for address in wanted.keys() - listeners.keys():
            with suppress(asyncssh.ChannelListenError, asyncssh.Error, OSError):  # Another process has the port.
                listeners[address] = await _listen(connection, address, wanted[address])


async def _listen(connection: asyncssh.SSHClientConnection, address: Address, accept: Accept) -> asyncssh.SSHListener:
    return await connection.start_server(lambda *_: accept, *address)
