"""The provider for a team's own machine, which already runs an sshd."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import asyncssh

from core.errors import SandboxError
from sandboxes.providers.base import SSH_OPTIONS, ProviderContext


class SshProvider:
    linger_seconds: float | None = None
    persistent_folders: tuple[str, ...] = ()

    def __init__(self, context: ProviderContext) -> None:
        settings = context.rules
        self.name = settings.sandbox
        self._url = urlsplit(settings.sandbox)
        self._key = settings.ssh_key
        self._known_hosts = settings.known_hosts

    async def connect(self) -> asyncssh.SSHClientConnection:
        try:
            return await asyncssh.connect(self._url.hostname or "", **self._options(), **SSH_OPTIONS)
        except asyncssh.HostKeyNotVerifiable as error:
            known_hosts = self._known_hosts or "~/.ssh/known_hosts"
            raise SandboxError(
                f"The host key of {self.name} is not in {known_hosts}, or has changed. Check it with the "
                f"host's owner, then add it: ssh-keyscan -p {self._url.port or 22} {self._url.hostname} "
                f">> {known_hosts}"
            ) from error
        except asyncssh.PermissionDenied as error:
            raise SandboxError(
                f"{self.name} refused the login. Add the bot's public key to that account's "
                "~/.ssh/authorized_keys, or set ssh_key in shellhand.toml."
            ) from error
        except ValueError as error:
            raise SandboxError(f"The SSH settings for {self.name} can't be used: {error}") from error

    async def close(self) -> None:
        pass

    def _options(self) -> dict[str, Any]:
        """Returns asyncssh's options. Any that is left out comes from ~/.ssh/config and the SSH agent."""
        options: dict[str, Any] = {}
        if self._url.username:
            options["username"] = unquote(self._url.username)
        if self._url.port:
            options["port"] = self._url.port
        if self._key:
            options |= {"client_keys": [_read_key(self._key)], "agent_path": None}
        if self._known_hosts:
            if not self._known_hosts.is_file():
                raise SandboxError(f"known_hosts names {self._known_hosts}, and there is no such file.")
            options["known_hosts"] = str(self._known_hosts)
        elif self._config_turns_off_host_check(options):
            options["known_hosts"] = ([], [], [])  # No key is trusted, so the login fails and names the fix.
        return options

    def _config_turns_off_host_check(self, options: dict[str, Any]) -> bool:
        """Returns whether ~/.ssh/config has `UserKnownHostsFile none` for this host."""
        return asyncssh.SSHClientConnectionOptions(config=(), host=self._url.hostname, **options).known_hosts is None


def _read_key(path: Path) -> asyncssh.SSHKey:
    try:
        return asyncssh.read_private_key(path)
    except (OSError, asyncssh.KeyImportError) as error:
        raise SandboxError(
            f"ssh_key {path} can't be read: {error}. Name a private key with no passphrase, or leave ssh_key "
            "out and load the key into the SSH agent."
        ) from error
