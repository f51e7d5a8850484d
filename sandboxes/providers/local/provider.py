"""The embedded sandbox: bubblewrap around a channel's own overlay of the Debian image.

The sandbox runs detached, so it and its programs outlast the bot.
"""

import asyncio
import os
import re
import secrets
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import asyncssh
from filelock import FileLock
from tenacity import RetryError, Retrying, retry_if_result, stop_after_delay, wait_fixed

from core.errors import SandboxError
from core.ports.sandbox import SocketPorts
from core.settings.network import PROXY_PORT
from core.settings.user_files import private_file, private_folder
from sandboxes.guest import guest_file
from sandboxes.network.ports import ForwardedPorts
from sandboxes.network.proxy import EgressProxy
from sandboxes.providers.base import Provider, ProviderContext, channel_of, folder_name, log_in_as_root
from sandboxes.providers.guest_setup import GUEST_VARIABLES, guest_files, trust_files
from sandboxes.providers.local import bubblewrap, unix_sockets
from sandboxes.providers.local.limits import limiting_command
from sandboxes.providers.local.rootfs import RootFileSystem

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/games"
_SSH_SOCKET = "ssh.sock"
_STOP_SECONDS = 30
_LINGER_SECONDS = 60  # A connection takes half of the sandbox's memory, and is quick to make again.


class LocalProvider(Provider):
    name = "local"
    persistent_folders: tuple[str, ...] = ()

    def __init__(self, context: ProviderContext) -> None:
        self._context = context
        self._folder = context.settings.shellhand_home / "sandboxes" / folder_name(context.channel)
        self._ssh_socket = self._folder / _SSH_SOCKET
        self._egress_folder = self._folder / "egress"  # Each bot process puts its proxy's socket here.
        self._proxy_socket = self._egress_folder / secrets.token_hex(8)
        self._trust_folder = self._folder / "trust"  # It is mounted whole, so a running sandbox sees a new CA.
        self._proxy = EgressProxy(context.make_policy(), context.make_interceptor())
        self._proxy_server: asyncio.Server | None = None
        self._ports = ForwardedPorts(self._proxy.forwards, context.report)

    @property
    def linger_seconds(self) -> float | None:
        """Plain TCP runs over the connection."""
        return None if self._proxy.forwards() else _LINGER_SECONDS

    async def connect(self) -> asyncssh.SSHClientConnection:
        try:
            sock = await asyncio.to_thread(self._connect_or_start)
            await self._offer_proxy()
            self._write_trust_files()
            self.note_step()
        except (OSError, subprocess.CalledProcessError) as error:
            raise SandboxError(f"The local sandbox could not be started: {error}") from error
        return await self._log_in(sock)

    def note_step(self) -> None:
        """The sandbox prefers the newest socket, so that its steps here hear what was refused."""
        with suppress(OSError):
            os.utime(self._proxy_socket)

    async def restore_network(self) -> None:
        if not self._proxy_socket.exists():
            self._write_trust_files()
        await self._offer_proxy()
        lacks_ports = self._proxy.forwards() and not self._ports.is_connected
        if lacks_ports and (sock := await asyncio.to_thread(unix_sockets.connect, self._ssh_socket)):
            await self._log_in(sock)

    async def close(self) -> None:
        if self._proxy_server:
            self._proxy_server.close()
            self._proxy_socket.unlink(missing_ok=True)
        await self._ports.close()
        await self._proxy.close()

    async def is_running(self) -> bool:
        return _is_running(self._folder)

    async def stop(self) -> None:
        await asyncio.to_thread(self._stop, remove=False)

    async def remove(self) -> None:
        await asyncio.to_thread(self._stop, remove=True)

    async def disk_use(self) -> int:
        du = await asyncio.create_subprocess_exec(
            "du", "-sk", self._folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        output, _ = await du.communicate()
        kilobytes = int(output.split()[0]) if output else 0
        return kilobytes * 1024

    async def list_sandboxes(self) -> dict[str, bool]:
        return {channel_of(folder.name): _is_running(folder) for folder in self._folder.parent.glob("*-*/")}

    async def _log_in(self, sock: socket.socket) -> asyncssh.SSHClientConnection:
        connection = await log_in_as_root(sock, client_key=self._key("client_key"), host_key=self._key("host_key"))
        await self._ports.offer_over(connection)
        return connection

    def _lock(self) -> FileLock:
        """Returns the lock for starting and stopping. The kernel would let two sandboxes mount and ruin one overlay."""
        return FileLock(self._folder / "lock", mode=0o600)

    def _connect_or_start(self) -> socket.socket:
        private_folder(self._folder.parent)
        self._folder.mkdir(exist_ok=True)
        with self._lock():
            sock = unix_sockets.connect(self._ssh_socket)
            if not sock:
                self._start()
                sock = unix_sockets.connect(self._ssh_socket)
        if not sock:
            raise SandboxError("The local sandbox ended as soon as it had started.")
        return sock

    def _start(self) -> None:
        bubblewrap.check_isolation()
        for path in (self._folder, self._egress_folder, self._trust_folder):
            path.mkdir(exist_ok=True)
            path.chmod(0o755)  # The sandbox's user must get in. The folder above keeps everyone else out.
        launch = bubblewrap.Launch()
        arguments = [
            *RootFileSystem(self._context, self._folder).prepare(launch),
            *bubblewrap.SYSTEM_FOLDERS,
            *("--ro-bind", f"{launch.folder(self._folder)}/egress", "/run/egress"),
            *("--ro-bind", f"{launch.folder(self._folder)}/trust", "/run/trust"),
        ]
        for name in trust_files(self._context.vault):
            arguments += ["--symlink", f"/run/trust/{name}", f"/run/shellhand/{name}"]
        for name, content in self._guest_files().items():
            arguments += ["--perms", "0600", "--ro-bind-data", launch.data(content), f"/run/shellhand/{name}"]
        limited = limiting_command(self._context.channel, self._context.rules)
        watchdog_limits = self._context.watchdog_limits
        # Nothing may raise from here to the start, or the socket would stay open and pass for a running sandbox.
        listener = launch.descriptor(unix_sockets.listen(self._ssh_socket).detach())
        arguments += [
            "--as-pid-1",  # Only process 1 survives `kill -9 -1`.
            *limited,
            *("/usr/bin/python3", "-IS", "/run/shellhand/init", listener, watchdog_limits),
        ]
        _wait_until_ready(launch.start(arguments))

    def _stop(self, remove: bool) -> None:
        if not self._folder.exists():
            return
        with self._lock():
            shutil.rmtree(self._egress_folder, ignore_errors=True)  # The sandbox's process 1 ends when it sees this.
            self._wait_until_stopped()
            if remove:
                _delete(self._folder)

    def _wait_until_stopped(self) -> None:
        while_true = Retrying(retry=retry_if_result(bool), wait=wait_fixed(0.02), stop=stop_after_delay(_STOP_SECONDS))
        try:
            while_true(_is_running, self._folder)
        except RetryError:
            channel = self._context.channel
            raise SandboxError(f"The sandbox of {channel} did not stop in {_STOP_SECONDS} seconds.") from None

    def _guest_files(self) -> dict[str, bytes]:
        files = guest_files(self._key("host_key"), self._key("client_key"))
        variables = {"PATH": _PATH, **GUEST_VARIABLES}
        assignments = " ".join(f"{name}={value}" for name, value in variables.items())
        files["sshd_config"] += f"SetEnv {assignments}\n".encode()
        return {**files, "init": guest_file("init.py"), "watchdog.py": guest_file("watchdog.py")}

    def _key(self, name: str) -> asyncssh.SSHKey:
        """Returns one of the sandbox's own SSH keys, and generates it on first use."""
        path = private_file(self._folder / name)
        if not path.stat().st_size:
            path.write_bytes(asyncssh.generate_private_key("ssh-ed25519").export_private_key())
        return asyncssh.read_private_key(path)

    async def _offer_proxy(self) -> None:
        if self._proxy_socket.exists():
            return
        for path in self._egress_folder.iterdir():
            if not unix_sockets.is_listening(path):  # A bot process that has died left this socket.
                path.unlink(missing_ok=True)
        listener = unix_sockets.listen(self._proxy_socket)
        self._proxy_socket.chmod(0o666)
        os.utime(self._proxy_socket, (0, 0))  # A process that only stands by is the sandbox's last choice.
        if self._proxy_server:  # It served the sandbox before its last stop.
            self._proxy_server.close()
            await self._proxy.close()
        self._proxy_server = await asyncio.start_unix_server(self._accept, sock=listener)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """The sandbox's relay names its socket after the port of its client."""
        named = re.match(r"\0client (\d{1,5}) ", os.fsdecode(writer.get_extra_info("peername") or ""))
        self._proxy.accept(reader, writer, SocketPorts(int(named[1]), PROXY_PORT) if named else None)

    def _write_trust_files(self) -> None:
        self._trust_folder.mkdir(exist_ok=True)  # A sandbox of an earlier release has none.
        draft = self._trust_folder / self._proxy_socket.name
        for name, content in trust_files(self._context.vault).items():
            draft.write_bytes(content)
            draft.chmod(0o644)
            draft.replace(self._trust_folder / name)


def _is_running(folder: Path) -> bool:
    return unix_sockets.is_listening(folder / _SSH_SOCKET)


def _wait_until_ready(process: subprocess.Popen[bytes]) -> None:
    assert process.stdout
    with process.stdout as output:
        first_line = output.readline()
    if first_line != b"ready\n":
        process.kill()
        process.wait()
        raise SandboxError(
            f"The local sandbox did not start ({first_line.decode(errors='replace').strip()}). "
            "If its system files were damaged, !reset gives a new one."
        )


def _delete(folder: Path) -> None:
    """Deletes a sandbox's files. Neither chmod nor rm follows a link that the sandbox left among them."""
    subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
    errors = subprocess.run(["rm", "-rf", folder], capture_output=True, text=True).stderr
    if errors:
        raise SandboxError(f"The sandbox could not be removed: {errors.splitlines()[0]}")
