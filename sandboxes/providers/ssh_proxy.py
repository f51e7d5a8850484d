"""Offers the proxy on a team's own host, through a forward over the connection."""

import re
import zlib

import asyncssh

from core.errors import SandboxError
from core.settings.network import OWN_HOSTS, is_own_host
from sandboxes.guest import guest_file
from sandboxes.network.ports import Forward, ForwardedPorts
from sandboxes.network.team_host_proxy import TeamHostProxy
from sandboxes.providers.base import ProviderContext
from sandboxes.providers.guest_setup import proxy_variables

_FIRST_PORTS = range(23_000, 24_800)  # Few services use these, and the kernel gives out only higher ones.
_CLAIMING_SECONDS = 20


class ProxyOnHost:
    def __init__(self, context: ProviderContext) -> None:
        self._context = context
        self._vault = context.vault
        self._proxy = TeamHostProxy(context.make_policy(), context.make_interceptor())
        self._ports = ForwardedPorts(lambda: [Forward("127.0.0.1", self._port, self._proxy.accept)], context.report)
        self._port = 0

    @property
    def is_missing(self) -> bool:
        return bool(self._vault.tables) and not self._ports.is_connected

    async def offer_over(self, connection: asyncssh.SSHClientConnection) -> None:
        if not self._vault.tables:
            return
        await self._check_forwarding(connection)
        self._port = await self._claim_port(connection)
        self._proxy.connection = connection
        await self._ports.offer_over(connection)

    def variables(self) -> dict[str, str]:
        tables = self._vault.tables.values()
        if not tables:
            return {}
        names_localhost = any(is_own_host(host) for table in tables for host, _ in table.addresses)
        address = f"{self._vault.proxy_login}@127.0.0.1:{self._port}"
        return proxy_variables(address, direct_hosts=() if names_localhost else OWN_HOSTS)

    async def close(self) -> None:
        await self._ports.close()
        await self._proxy.close()

    async def _check_forwarding(self, connection: asyncssh.SSHClientConnection) -> None:
        """The proxy's own port would not tell, since another process of the bot may have it."""
        try:
            trial = await connection.start_server(lambda *_: lambda *_: None, "127.0.0.1", 0)
        except asyncssh.ChannelListenError:
            raise SandboxError(
                f"{self._context.rules.sandbox} refuses to forward ports, which `credentials` needs. Set "
                "AllowTcpForwarding yes for that account in its sshd_config, and drop `restrict` or "
                "`no-port-forwarding` from the bot's key."
            ) from None
        trial.close()

    async def _claim_port(self, connection: asyncssh.SSHClientConnection) -> int:
        """It stays the same, since jobs and the terminal outlast a connection."""
        tag = self._vault.tag
        command = f"python3 -I -S - {tag} {_FIRST_PORTS[zlib.crc32(tag.encode()) % len(_FIRST_PORTS)]}"
        done = await connection.run(
            command, input=guest_file("claim_port.py"), encoding=None, timeout=_CLAIMING_SECONDS
        )
        found = re.search(r"shellhand-port (\d+)", str(done.stdout))
        if not found:
            raise SandboxError(
                f"No port for `credentials` was found on {self._context.rules.sandbox}. That takes python3, a /tmp "
                "that the account can write to, and start-up files that don't replace its shell."
            )
        return int(found[1])
