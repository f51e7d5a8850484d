"""Finds the hosts on the way to a team's own machine, as ~/.ssh/config names them, and how to log in to each."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import asyncssh

from core.errors import SandboxError
from core.settings.channel_settings import ChannelSettings

_DEFAULT_KNOWN_HOSTS = "~/.ssh/known_hosts"
_TRUST_NO_KEY: tuple[list[str], ...] = ([], [], [])
_JUMP = re.compile(r"(?:ssh://)?(?:(?P<user>.+)@)?\[?(?P<host>(?<=\[)[^]]+|[^:@\[\]]+)\]?(?::(?P<port>\d+))?")


@dataclass(frozen=True)
class Hop:
    name: str  # Messages call it this.
    alias: str  # ~/.ssh/config knows it by this.
    resolved: asyncssh.SSHClientConnectionOptions  # This is what ~/.ssh/config makes of it.
    options: dict[str, Any]  # Any of asyncssh's options that is left out comes from ~/.ssh/config and the SSH agent.
    known_hosts: str  # Its key belongs in this file.

    @property
    def proxy_command(self) -> str | None:
        command = self.resolved.config.get("ProxyCommand")
        return str(command) if command else None


def route_to(settings: ChannelSettings) -> list[Hop]:
    """Returns the jump hosts in order, and then the host itself."""
    route = [_destination(settings)]
    # As in ssh, only the first host of a list may have jump hosts of its own.
    while jumps := route[0].resolved.tunnel:
        hops = [_jump_host(jump.strip(), settings) for jump in str(jumps).split(",")]
        if hops[0].name in (hop.name for hop in route):
            raise ValueError(f"ProxyJump in ~/.ssh/config leads back to {hops[0].alias}. Give it `ProxyJump none`")
        route = hops + route
    return route


def _destination(settings: ChannelSettings) -> Hop:
    url = urlsplit(settings.sandbox)
    alias = url.hostname or ""
    options = _address_options(unquote(url.username or ""), url.port)
    if settings.ssh_key:
        options |= {"client_keys": [_read_key(settings.ssh_key)], "agent_path": None}
    resolved = asyncssh.SSHClientConnectionOptions(config=(), host=alias, **options)
    if settings.known_hosts:
        if not settings.known_hosts.is_file():
            raise SandboxError(f"known_hosts names {settings.known_hosts}, and there is no such file.")
        options["known_hosts"] = str(settings.known_hosts)
    elif resolved.known_hosts is None:  # `UserKnownHostsFile none` would turn the check off.
        options["known_hosts"] = _TRUST_NO_KEY
    return Hop(settings.sandbox, alias, resolved, options, str(settings.known_hosts or _known_hosts_of(resolved)))


def _jump_host(jump: str, settings: ChannelSettings) -> Hop:
    """Unless the config names its own, the channel's key and known hosts are tried beside the user's usual ones."""
    address = _JUMP.fullmatch(jump)
    if not address:
        raise ValueError(f"ProxyJump in ~/.ssh/config has {jump!r}, which is not [user@]host[:port]")
    options = _address_options(address["user"], int(address["port"] or 0))
    resolved = asyncssh.SSHClientConnectionOptions(config=(), host=address["host"], **options)
    if settings.ssh_key and not resolved.config.get("IdentityFile"):
        options["client_keys"] = [_read_key(settings.ssh_key), *(resolved.client_keys or ())]
    known_hosts = _known_hosts_of(resolved)
    if settings.known_hosts and not resolved.config.get("UserKnownHostsFile"):
        files = [settings.known_hosts, Path(_DEFAULT_KNOWN_HOSTS).expanduser()]
        options["known_hosts"] = [*(str(file) for file in files if file.is_file()), *_global_known_hosts(resolved)]
        known_hosts = str(settings.known_hosts)
    elif resolved.known_hosts is None:
        options["known_hosts"] = _TRUST_NO_KEY
    return Hop(f"the jump host {jump}", address["host"], resolved, options, known_hosts)


def _address_options(user: str | None, port: int | None) -> dict[str, Any]:
    return {name: value for name, value in (("username", user), ("port", port)) if value}


def _known_hosts_of(resolved: asyncssh.SSHClientConnectionOptions) -> str:
    files = resolved.config.get("UserKnownHostsFile")
    return str(files[0]) if isinstance(files, list) and files else _DEFAULT_KNOWN_HOSTS


def _global_known_hosts(resolved: asyncssh.SSHClientConnectionOptions) -> list[str]:
    files = resolved.config.get("GlobalKnownHostsFile")
    return files if isinstance(files, list) else []


def _read_key(path: Path) -> asyncssh.SSHKey:
    try:
        return asyncssh.read_private_key(path)
    except (OSError, asyncssh.KeyImportError) as error:
        raise SandboxError(
            f"ssh_key {path} can't be read: {error}. Name a private key with no passphrase, or leave ssh_key "
            "out and load the key into the SSH agent."
        ) from error
