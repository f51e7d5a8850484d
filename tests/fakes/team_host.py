"""A team's own machine: a real sshd on loopback with an ordinary account, kept apart from this one."""

import asyncio
from contextlib import suppress

import asyncssh

from sandboxes.providers.local import bubblewrap
from tests.support import free_port

_SSHD_CONFIG = """
ListenAddress 127.0.0.1:{port}
HostKey /run/host_key
AuthorizedKeysFile /run/authorized_keys
PidFile none
UsePAM no
StrictModes no
AcceptEnv *
"""


class TeamHost:
    def __init__(
        self, image, folder, *, without=(), disk_bytes=2**30, shell="/bin/bash", folders=(), files=None, key_options=""
    ):
        self._key_options = key_options
        self._shell, self._folders, self._files = shell, folders, files or {}
        self._image, self._without, self._disk_bytes = image, without, disk_bytes
        self.port = free_port()
        self.host_key, self._client_key = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
        self.key_file, self.known_hosts = folder / "team_key", folder / "known_hosts"
        self._client_key.write_private_key(self.key_file)
        self.known_hosts.write_bytes(b"127.0.0.1 " + self.host_key.export_public_key())

    def toml(self, port=None):
        url = f"ssh://agent@127.0.0.1:{port or self.port}"
        return f'sandbox = "{url}"\nssh_key = "{self.key_file}"\nknown_hosts = "{self.known_hosts}"\n'

    async def run(self, command):
        """Runs it as the account's owner would, past the bot."""
        login = {"username": "agent", "client_keys": [self._client_key], "known_hosts": str(self.known_hosts)}
        async with asyncssh.connect("127.0.0.1", self.port, config=None, **login) as connection:
            await connection.run(command, check=True)

    async def __aenter__(self):
        launch = bubblewrap.Launch()
        arguments = [
            *("--share-net", "--die-with-parent", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
            *self._root(launch),
            *(*bubblewrap.SYSTEM_FOLDERS, "--tmpfs", "/tmp"),
            *("--size", str(self._disk_bytes), "--tmpfs", "/home", "--dir", "/home/agent"),
        ]
        for folder in self._folders:
            arguments += ["--ro-bind", launch.folder(folder), str(folder)]
        files = {
            "/etc/passwd": f"agent:*:1000:1000::/home/agent:{self._shell}\n".encode(),
            "/home/agent/.bashrc": b"printf 'Welcome! No newline here'\n",
            "/run/sshd_config": _SSHD_CONFIG.format(port=self.port).encode(),
            "/run/host_key": self.host_key.export_private_key(),
            "/run/authorized_keys": f"{self._key_options} ".encode() + self._client_key.export_public_key(),
            **self._files,
        }
        for path, content in files.items():
            arguments += ["--perms", "0600", "--bind-data", launch.data(content), path]
        if self._without:  # The host's PATH then has only the other programs.
            arguments += ["--tmpfs", "/usr/local/bin"]
            for program in {"bash", "python3", "tmux"} - set(self._without):
                arguments += ["--symlink", f"/usr/bin/{program}", f"/usr/local/bin/{program}"]
        path = ["-o", "SetEnv PATH=/usr/local/bin"] if self._without else []
        self._process = launch.start([*arguments, "/usr/sbin/sshd", "-D", "-e", "-f", "/run/sshd_config", *path])
        assert await asyncio.to_thread(any, (b"listening" in line for line in self._process.stdout))
        return self

    def _root(self, launch):
        """Mounts the image a folder at a time, so that other folders can be mounted beside them."""
        image = launch.folder(self._image)
        for name in ("usr", "etc", "var"):
            yield from ("--ro-bind", f"{image}/{name}", f"/{name}")
        for name in ("bin", "sbin", "lib", "lib64"):
            yield from ("--symlink", f"usr/{name}", f"/{name}")

    async def __aexit__(self, *_):
        with self._process:
            self._process.kill()


class Relay:
    """Stands between the bot and a host, so that a test can break the connection or make it go silent."""

    def __init__(self, target):
        self._target, self._writers, self._silenced = target, [], set()
        self.connections = 0

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()

    def cut(self):
        for writer in self._writers:
            writer.transport.abort()

    def go_silent(self):
        """Drops all traffic on the connections that are open now, and closes none of them."""
        self._silenced.update(self._writers)

    async def _serve(self, reader, writer):
        self.connections += 1
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
        self._writers += [writer, far_writer]
        await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))

    async def _copy(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                if writer not in self._silenced:
                    writer.write(data)
        if writer not in self._silenced:
            writer.close()
