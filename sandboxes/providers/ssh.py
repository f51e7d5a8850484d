"""The provider for a team's own machine, which already runs an sshd."""

import asyncio
import zlib
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import asyncssh

from core.errors import SandboxError
from core.settings.network import OWN_HOSTS, is_own_host
from sandboxes.network.ports import Forward, ForwardedPorts
from sandboxes.network.team_host_proxy import TeamHostProxy
from sandboxes.providers.base import SSH_OPTIONS, Provider, ProviderContext
from sandboxes.providers.guest_setup import proxy_variables
from sandboxes.providers.identity import OWNER_ID, read_identity
from sandboxes.providers.proxy_command import ProxyCommand
from sandboxes.providers.ssh_route import Hop, route_to

_PROXY_PORTS = range(23_000, 25_000)  # Few services use these, and the kernel gives out only higher ones.


class SshProvider(Provider):
    linger_seconds: float | None = None
    persistent_folders: tuple[str, ...] = ()

    def __init__(self, context: ProviderContext) -> None:
        self._context = context
        self._settings = context.rules
        self.name = self._settings.sandbox
        self._proxy = TeamHostProxy(context.make_policy(), context.make_interceptor())
        self._ports = ForwardedPorts(self._forwards, context.report)

    async def connect(self) -> asyncssh.SSHClientConnection:
        try:
            connection = await _follow(await asyncio.to_thread(route_to, self._settings))
        except ValueError as error:
            raise SandboxError(f"The SSH settings for {self.name} can't be used: {error}") from error
        if self._context.vault.tables:
            with ExitStack() as on_failure:
                on_failure.callback(connection.abort)
                await self._offer_proxy(connection)
                on_failure.pop_all()
        return connection

    def variables(self) -> dict[str, str]:
        tables = self._context.vault.tables.values()
        if not tables:
            return {}
        names_localhost = any(is_own_host(host) for table in tables for host, _ in table.addresses)
        return proxy_variables(self._proxy_port, direct_hosts=() if names_localhost else OWN_HOSTS)

    async def close(self) -> None:
        await self._ports.close()
        await self._proxy.close()

    @cached_property
    def _proxy_port(self) -> int:
        """It stays the same, since jobs and the terminal outlast a connection."""
        owner = read_identity(self._context.settings.shellhand_home, OWNER_ID)
        return _PROXY_PORTS[zlib.crc32(f"{owner} {self._context.channel}".encode()) % len(_PROXY_PORTS)]

    def _forwards(self) -> list[Forward]:
        return [Forward("127.0.0.1", self._proxy_port, self._proxy.accept)]

    async def _offer_proxy(self, connection: asyncssh.SSHClientConnection) -> None:
        try:  # The proxy's own port would not tell, since another process of the bot may have it.
            trial = await connection.start_server(lambda *_: lambda *_: None, "127.0.0.1", 0)
        except asyncssh.ChannelListenError:
            raise SandboxError(
                f"{self.name} refuses to forward ports, which `credentials` needs. Set AllowTcpForwarding yes for "
                "that account in its sshd_config, and drop `restrict` or `no-port-forwarding` from the bot's key."
            ) from None
        trial.close()
        self._proxy.connection = connection
        await self._ports.offer_over(connection)


async def _follow(route: list[Hop]) -> asyncssh.SSHClientConnection:
    """Logs in to each host through the one before it. Closing the last connection closes them all."""
    tunnel: asyncssh.SSHClientConnection | None = None
    with ExitStack() as on_failure:
        for index, hop in enumerate(route):
            try:
                connection = await (_log_in(hop, tunnel=tunnel) if tunnel else _log_in_to_first(hop))
            except asyncssh.ChannelOpenError as error:
                previous = route[index - 1].name
                raise ConnectionError(f"{previous} can't reach {hop.resolved.host}: {error.reason}") from error
            except (OSError, asyncssh.Error) as error:
                if hop is route[-1]:
                    raise
                raise ConnectionError(f"{hop.name}: {str(error) or 'no answer in time'}") from error
            if tunnel:
                connection.set_tunnel(tunnel)
            on_failure.callback(connection.abort)
            tunnel = connection
        on_failure.pop_all()
    return connection


async def _log_in_to_first(hop: Hop) -> asyncssh.SSHClientConnection:
    if not hop.proxy_command:
        return await _log_in(hop)
    proxy = await ProxyCommand.start(hop.proxy_command)
    with ExitStack() as on_failure:
        on_failure.callback(proxy.close)
        try:
            connection = await _log_in(hop, sock=proxy.stream)
        except (OSError, asyncssh.Error) as error:
            cause = proxy.complaint() or str(error) or "no answer in time"
            raise ConnectionError(f"its ProxyCommand in ~/.ssh/config failed: {cause}") from error
        on_failure.pop_all()
    connection.set_tunnel(proxy)
    return connection


async def _log_in(hop: Hop, **way: Any) -> asyncssh.SSHClientConnection:
    try:
        return await asyncssh.connect(hop.alias, **way, **hop.options, **SSH_OPTIONS)
    except asyncssh.HostKeyNotVerifiable as error:
        raise SandboxError(
            f"The host key of {hop.name} is not in {hop.known_hosts}, or has changed. Check it with the "
            f"host's owner, then add it: ssh-keyscan -p {hop.resolved.port} {hop.resolved.host} >> {hop.known_hosts}"
        ) from error
    except asyncssh.PermissionDenied as error:
        raise SandboxError(
            f"{hop.name} refused the login. Add the bot's public key to that account's "
            "~/.ssh/authorized_keys, or set ssh_key in shellhand.toml."
        ) from error
