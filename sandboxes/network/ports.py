"""Listens on a sandbox's loopback ports from the bot, over SSH."""

import asyncio
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import asyncssh

from core.ports.sandbox import SocketPorts
from core.settings.network import Address, address_in_sandbox, is_own_host, name_in_sandbox
from sandboxes.network.relaying import Reader, Writer

_RECHECK_SECONDS = 0.5
_NAMING_SECONDS = 10
# Without GatewayPorts, which an earlier release left out, sshd would listen on 127.0.0.1 in place of the address.
_ADD_TO_HOSTS = (
    "grep -q ^GatewayPorts /run/shellhand/sshd_config && "
    "(grep -qxF {line} /etc/hosts || printf '\\n%s\\n' {line} >>/etc/hosts)"
)


class Forward(NamedTuple):
    """What programs in the sandbox connect to, and what serves them."""

    host: str
    port: int
    accept: Callable[[Reader, Writer, SocketPorts], None]


class ForwardedPorts:
    def __init__(self, wanted: Callable[[], Sequence[Forward]], report: Callable[[str], None]) -> None:
        self._wanted = wanted
        self._report = report
        self._keepers: dict[asyncssh.SSHClientConnection, asyncio.Task[None]] = {}

    @property
    def is_connected(self) -> bool:
        return bool(self._keepers)

    async def offer_over(self, connection: asyncssh.SSHClientConnection) -> None:
        """While the connection lasts, this follows the settings, and takes over the ports that others let go of."""
        listeners = _Listeners(connection, self._report)
        await listeners.update(self._wanted())
        self._keepers[connection] = asyncio.create_task(self._keep(connection, listeners))

    async def close(self) -> None:
        keepers = list(self._keepers.values())
        for connection, keeper in self._keepers.items():
            connection.abort()
            keeper.cancel()
        self._keepers.clear()
        await asyncio.gather(*keepers, return_exceptions=True)

    async def _keep(self, connection: asyncssh.SSHClientConnection, listeners: "_Listeners") -> None:
        while not connection.is_closed():
            await asyncio.sleep(_RECHECK_SECONDS)
            await listeners.update(self._wanted())
        del self._keepers[connection]


class _Listeners:
    def __init__(self, connection: asyncssh.SSHClientConnection, report: Callable[[str], None]) -> None:
        self._connection = connection
        self._report = report
        self._open: dict[Address, asyncssh.SSHListener] = {}
        self._is_named: dict[str, bool] = {}

    async def update(self, forwards: Sequence[Forward]) -> None:
        wanted = {(forward.host, forward.port): forward for forward in forwards}
        for address in self._open.keys() - wanted.keys():
            self._open.pop(address).close()
        for address in wanted.keys() - self._open.keys():
            with suppress(asyncssh.ChannelListenError, asyncssh.Error, OSError):  # Another process has the port.
                if await self._has_name(wanted[address].host):
                    self._open[address] = await self._listen(wanted[address])

    async def _listen(self, forward: Forward) -> asyncssh.SSHListener:
        def handler_for(_client_host: str, client_port: int) -> Callable[[Reader, Writer], None]:
            return lambda reader, writer: forward.accept(reader, writer, SocketPorts(client_port, forward.port))

        return await self._connection.start_server(handler_for, address_in_sandbox(forward.host), forward.port)

    async def _has_name(self, host: str) -> bool:
        """A sandbox has no DNS, so the host goes into its /etc/hosts."""
        if is_own_host(host):
            return True
        if host not in self._is_named:
            line = shlex.quote(f"{address_in_sandbox(host)} {name_in_sandbox(host)}")
            command = _ADD_TO_HOSTS.format(line=line)
            result = await self._connection.run(command, input=b"", encoding=None, timeout=_NAMING_SECONDS)
            self._is_named[host] = result.exit_status == 0
            if not self._is_named[host]:
                self._report(f"plain TCP to {host} needs a restart of the sandbox, and a writable /etc/hosts")
        return self._is_named[host]
