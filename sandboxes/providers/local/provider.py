"""The embedded sandbox: bubblewrap around a channel's own overlay of the Debian image.

It runs detached, so it and its programs outlast the bot.
"""

import asyncio
import math
import os
import resource
import secrets
import shutil
import socket
import subprocess
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import asyncssh
from filelock import FileLock

from core.errors import SandboxError
from core.settings.channel_settings import ChannelSettings
from core.settings.user_files import private_file, private_folder
from sandboxes.guest import guest_file
from sandboxes.providers.base import SSH_OPTIONS, Site, channel_of, folder_name
from sandboxes.providers.fittings import VARIABLES, fittings
from sandboxes.providers.local import bubblewrap
from sandboxes.providers.local import image as images

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/games"
_STOP_SECONDS = 30
_FIRST_RECIPE = 1  # That of a sandbox which has no record of its own.


class LocalProvider:
    name = "local"
    linger_seconds: float | None = 60  # A connection is half of its memory, and quickly made again.
    persistent_folders: tuple[str, ...] = ()

    def __init__(self, site: Site) -> None:
        self._site, self._settings = site, site.settings
        self._folder = site.settings.shellhand_home / "sandboxes" / folder_name(site.channel)
        self._proxy, self._proxy_socket = site.proxy(), self._folder / "egress" / secrets.token_hex(8)
        self._server: asyncio.Server | None = None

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
        if self._server:
            self._server.close()
            self._proxy_socket.unlink(missing_ok=True)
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
        return int(((await du.communicate())[0].split() or [b"0"])[0]) * 1024

    async def siblings(self) -> dict[str, bool]:
        return {channel_of(folder.name): _is_running(folder) for folder in self._folder.parent.glob("*-*/")}

    def _stop(self, remove: bool) -> None:
        if not self._folder.exists():
            return
        with self._lock():
            shutil.rmtree(self._folder / "egress", ignore_errors=True)  # Its first process is watching for that.
            deadline = time.monotonic() + _STOP_SECONDS
            while _is_running(self._folder):
                if time.monotonic() > deadline:
                    raise SandboxError(f"The sandbox of {self._site.channel} did not stop in {_STOP_SECONDS} seconds.")
                time.sleep(0.02)
            if remove:
                _delete(self._folder)

    def _lock(self) -> FileLock:
        """The kernel would let two sandboxes mount one overlay, and ruin it."""
        return FileLock(self._folder / "lock", mode=0o600)

    def _reach(self) -> socket.socket:
        private_folder(self._folder.parent)
        self._folder.mkdir(exist_ok=True)
        with self._lock():
            if sock := _dial(self._folder / "ssh.sock"):
                return sock
            self._start()
            if sock := _dial(self._folder / "ssh.sock"):
                return sock
        raise SandboxError("The local sandbox ended as soon as it had started.")

    def _start(self) -> None:
        bubblewrap.check_isolation()
        image = self._image()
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
        init = ["/usr/bin/python3", "-IS", "/run/shellhand/init", listener, self._site.limits]
        limits = [*_affinity(self._site), "/usr/bin/prlimit", *_rlimits(self._site.rules)]
        process = launch.start([*arguments, "--as-pid-1", *limits, *init])  # As that, init survives `kill -9 -1`.
        assert process.stdout
        with process.stdout as output:
            if (first_line := output.readline()) != b"ready\n":
                process.kill()
                process.wait()
                raise SandboxError(
                    f"The local sandbox did not start ({first_line.decode(errors='replace').strip()}). "
                    f"If its system files were damaged, !reset gives a new one."
                )

    def _image(self) -> Path:
        """The one that it began on, since its own files are only changes to that."""
        record, is_overlay = self._folder / "recipe", (self._folder / "upper").exists()
        if is_overlay:
            began_on = images.image_path(self._settings, int(record.read_text()) if record.exists() else _FIRST_RECIPE)
            if began_on.exists():
                return began_on
            self._site.report("its image was deleted from the cache, so the sandbox's files now lie on a new one")
        image = images.ensure_image(self._settings, report=lambda *_: None)
        draft = record.with_suffix(".part")
        draft.write_text(str(images.RECIPE))
        draft.replace(record)
        return image

    def _root_arguments(self, launch: bubblewrap.Launch, image: Path, folder: str) -> list[str]:
        copy, upper = self._folder / "copy", self._folder / "upper"
        # Before 0.12, bubblewrap would follow such a link out of the sandbox.
        for path in (tree / name for tree in (copy, upper) for name in ("proc", "dev", "run")):
            if path.is_symlink():
                raise SandboxError(f"{path} has been replaced by a link. Delete the link to start the sandbox.")
        if upper.exists() or (not copy.exists() and bubblewrap.can_overlay(image, self._folder)):
            for path in (self._folder / "work", upper):
                if not path.exists():
                    draft = path.with_suffix(".part")  # Left as root's by a crash, it would mount read-only for good.
                    draft.mkdir(exist_ok=True)
                    bubblewrap.hand_over(draft)
                    draft.rename(path)
            return bubblewrap.overlay(launch.folder(image), folder)
        if not copy.exists():
            draft = self._folder / "copy.part"
            subprocess.run(["cp", "-aT", "--reflink=auto", image, draft], check=True)
            draft.rename(copy)
        return ["--bind", f"{folder}/copy", "/"]

    def _guest_files(self) -> dict[str, bytes]:
        files = fittings(self._key("host_key"), self._key("client_key"))
        variables = " ".join(f"{name}={value}" for name, value in {"PATH": _PATH, **VARIABLES}.items())
        files["sshd_config"] += f"SetEnv {variables}\n".encode()
        return {**files, "init": guest_file("init.py"), "warden.py": guest_file("warden.py")}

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
        self._server = await asyncio.start_unix_server(self._proxy.accept, sock=listener)


def _affinity(site: Site) -> list[str]:
    """With no cgroup of its own, a sandbox can only be kept to whole cores. Each channel starts at another."""
    if "cpus" not in site.rules.model_fields_set:
        return []
    cores, first = sorted(os.sched_getaffinity(0)), zlib.crc32(site.channel.encode())
    chosen = {cores[(first + step) % len(cores)] for step in range(math.ceil(site.rules.cpus))}
    return ["/usr/bin/taskset", "--cpu-list", ",".join(map(str, chosen))]


def _rlimits(rules: ChannelSettings) -> Iterator[str]:
    """The warden holds the whole sandbox to its limits. These catch what is too quick for it."""
    wanted = {"nproc": rules.max_processes, "data": max(rules.memory_mb, 4096) * 2**20, "fsize": rules.disk_mb * 2**20}
    for name, value in {**wanted, "core": 0}.items():
        _, hard = resource.getrlimit(getattr(resource, f"RLIMIT_{name.upper()}"))
        yield f"--{name}={min(value, 2**62 if hard == resource.RLIM_INFINITY else hard)}"


def _is_running(folder: Path) -> bool:
    with suppress(FileNotFoundError):
        if sock := _dial(folder / "ssh.sock"):
            sock.close()
            return True
    return False


def _delete(folder: Path) -> None:
    """Both programs leave alone whatever a link in there points to."""
    subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
    if complaint := subprocess.run(["rm", "-rf", folder], capture_output=True, text=True).stderr:
        raise SandboxError(f"The sandbox could not be removed: {complaint.splitlines()[0]}")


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
