"""The embedded sandbox: bubblewrap around a channel's own overlay of the Debian image.

It runs detached, so it and its programs outlast the bot.
"""

import asyncio
import os
import re
import secrets
import socket
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import asyncssh
from filelock import FileLock

from core.errors import SandboxError
from core.settings import Settings
from core.user_files import private_file, private_folder
from sandboxes.providers.base import SSH_OPTIONS, folder_name
from sandboxes.providers.local import bubblewrap, mirrors
from sandboxes.providers.local.egress import EgressProxy
from sandboxes.providers.local.guest import guest_file
from sandboxes.providers.local.image import ensure_image

_LIMITS = ["--nproc=512", f"--data={4 * 2**30}", f"--fsize={4 * 2**30}", "--core=0"]
_CERTIFICATES = "/run/shellhand/certificates.pem"
_VARIABLES = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/games",
    "LANG": "C.UTF-8",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_BREAK_SYSTEM_PACKAGES": "1",
    "PIP_ROOT_USER_ACTION": "ignore",
    **dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), "http://127.0.0.1:3128"),
    **dict.fromkeys(("no_proxy", "NO_PROXY"), "localhost,127.0.0.1,::1"),
    "NODE_OPTIONS": "--require=/run/shellhand/fetch.cjs",
    "NODE_USE_ENV_PROXY": "1",
    # The host's trusted certificates, for networks that inspect TLS.
    **dict.fromkeys(("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT"), _CERTIFICATES),
    **dict.fromkeys(("GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"), _CERTIFICATES),
}


class LocalProvider:
    name = "local"

    def __init__(self, channel: str, settings: Settings) -> None:
        self._channel, self._settings = channel, settings
        self._folder = settings.shellhand_home / "sandboxes" / folder_name(channel)
        self._proxy: EgressProxy | None = None
        self._proxy_socket = self._folder / "egress" / secrets.token_hex(8)

    async def connect(self) -> asyncssh.SSHClientConnection:
        try:
            sock = await asyncio.to_thread(self._reach)
            if not self._proxy_socket.exists():
                await self._start_proxy()
        except (OSError, subprocess.CalledProcessError) as error:
            raise SandboxError(f"The local sandbox could not be started: {error}") from error
        return await asyncssh.connect(
            "sandbox",
            sock=sock,
            username="root",
            config=None,
            agent_path=None,
            client_keys=[self._key("client_key")],
            known_hosts=([self._key("host_key").convert_to_public()], [], []),
            **SSH_OPTIONS,
        )

    async def close(self) -> None:
        if self._proxy:
            await self._proxy.close()
            self._proxy_socket.unlink(missing_ok=True)

    def _reach(self) -> socket.socket:
        private_folder(self._folder.parent)
        self._folder.mkdir(exist_ok=True)
        # The kernel would let two sandboxes mount one overlay, and ruin it.
        with FileLock(self._folder / "lock", mode=0o600):
            if sock := _dial(self._folder / "ssh.sock"):
                return sock
            self._start()
            if sock := _dial(self._folder / "ssh.sock"):
                return sock
        raise SandboxError("The local sandbox ended as soon as it had started.")

    def _start(self) -> None:
        image = ensure_image(self._settings, report=lambda *_: None)
        bubblewrap.check_isolation()
        (self._folder / "egress").mkdir(exist_ok=True)
        for path in (self._folder, self._folder / "egress"):
            path.chmod(0o755)  # For the sandbox's user. The folder above keeps everyone else out.
        launch = bubblewrap.Launch()
        folder = launch.folder(self._folder)
        arguments = [
            *self._root_arguments(launch, image, folder),
            *bubblewrap.SYSTEM_FOLDERS,
            *("--ro-bind", f"{folder}/egress", "/run/egress"),
        ]
        for name, content in self._guest_files().items():
            arguments += ["--perms", "0600", "--ro-bind-data", launch.data(content), f"/run/shellhand/{name}"]
        listener = launch.descriptor(_listen(self._folder / "ssh.sock").detach())
        init = ["/usr/bin/python3", "-IS", "/run/shellhand/init", listener]
        # As process 1, init survives `kill -9 -1`.
        process = launch.start([*arguments, "--as-pid-1", "/usr/bin/prlimit", *_LIMITS, *init])
        assert process.stdout
        with process.stdout as output:
            if (first_line := output.readline()) != b"ready\n":
                process.kill()
                process.wait()
                raise SandboxError(
                    f"The local sandbox did not start ({first_line.decode(errors='replace').strip()}). "
                    f"If its system files were damaged, delete {self._folder} to get a new one."
                )

    def _root_arguments(self, launch: bubblewrap.Launch, image: Path, folder: str) -> list[str]:
        copy, upper = self._folder / "copy", self._folder / "upper"
        # Before 0.12, bubblewrap would follow such a link out of the sandbox.
        for path in (tree / name for tree in (copy, upper) for name in ("proc", "dev", "run")):
            if path.is_symlink():
                raise SandboxError(f"{path} has been replaced by a link. Delete the link to start the sandbox.")
        if upper.exists() or (not copy.exists() and bubblewrap.can_overlay(image, self._folder)):
            for path in (self._folder / "work", upper):
                if not path.exists():
                    path.mkdir()
                    bubblewrap.hand_over(path)
            return bubblewrap.overlay(launch.folder(image), folder)
        if not copy.exists():
            draft = self._folder / "copy.part"
            subprocess.run(["cp", "-aT", "--reflink=auto", image, draft], check=True)
            draft.rename(copy)
        return ["--bind", f"{folder}/copy", "/"]

    def _guest_files(self) -> dict[str, bytes]:
        variables = " ".join(f"{name}={value}" for name, value in _VARIABLES.items())
        certificates = ssl.get_default_verify_paths().cafile or "/etc/ssl/certs/ca-certificates.crt"
        return {
            "init": guest_file("init.py"),
            "fetch.cjs": guest_file("fetch.cjs"),
            "sshd_config": guest_file("sshd_config") + f"SetEnv {variables}\n".encode(),
            "host_key": self._key("host_key").export_private_key(),
            "authorized_keys": self._key("client_key").export_public_key(),
            "certificates.pem": _only_certificates(Path(certificates)),
        }

    def _key(self, name: str) -> asyncssh.SSHKey:
        path = private_file(self._folder / name)
        if not path.stat().st_size:
            path.write_bytes(asyncssh.generate_private_key("ssh-ed25519").export_private_key())
        return asyncssh.read_private_key(path)

    async def _start_proxy(self) -> None:
        await self.close()
        for path in self._proxy_socket.parent.iterdir():
            if other_bot := _dial(path):
                other_bot.close()
            else:
                path.unlink(missing_ok=True)
        listener = _listen(self._proxy_socket)
        self._proxy_socket.chmod(0o666)
        self._proxy = EgressProxy(self._channel, lambda: mirrors.endpoints(self._settings.shellhand_debian_mirror))
        await self._proxy.start(listener)


def _only_certificates(bundle: Path) -> bytes:
    """A PEM file can hold a private key too."""
    pattern = rb"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----"
    return b"\n".join(re.findall(pattern, bundle.read_bytes(), re.S)) + b"\n"


@contextmanager
def _short(path: Path) -> Iterator[str]:
    """A socket's path may be only 107 bytes long."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def _listen(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    sock = socket.socket(socket.AF_UNIX)
    with _short(path) as address:
        sock.bind(address)
    sock.listen()
    return sock


def _dial(path: Path) -> socket.socket | None:
    sock = socket.socket(socket.AF_UNIX)
    with _short(path) as address:
        if sock.connect_ex(address) == 0:
            return sock
    sock.close()
    return None
