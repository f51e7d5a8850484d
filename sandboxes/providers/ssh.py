"""The provider for a team's own machine, which already runs an sshd."""

import asyncio
from contextlib import ExitStack
from typing import Any

import asyncssh

from core.errors import SandboxError
from sandboxes.providers.base import SSH_OPTIONS, Provider, ProviderContext
from sandboxes.providers.proxy_command import ProxyCommand
from sandboxes.providers.ssh_proxy import ProxyOnHost
from sandboxes.providers.ssh_route import Hop, route_to


class SshProvider(Provider):
    linger_seconds: float | None = None
    persistent_folders: tuple[str, ...] = ()

    def __init__(self, context: ProviderContext) -> None:
        self._settings = context.rules
        self.name = self._settings.sandbox
        self._proxy = ProxyOnHost(context)

    async def connect(self) -> asyncssh.SSHClientConnection:
        try:
            connection = await _follow(await asyncio.to_thread(route_to, self._settings))
        except ValueError as error:
            raise SandboxError(f"The SSH settings for {self.name} can't be used: {error}") from error
        with ExitStack() as on_failure:
            on_failure.callback(connection.abort)
            await self._proxy.offer_over(connection)
            on_failure.pop_all()
        return connection

    async def restore_network(self) -> None:
        if self._proxy.is_missing:
            await self.connect()

    def variables(self) -> dict[str, str]:
        return self._proxy.variables()

    async def close(self) -> None:
        await self._proxy.close()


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
