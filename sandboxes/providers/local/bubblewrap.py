"""Launching bubblewrap, and never as root."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from core.errors import SandboxError
from sandboxes.providers.local import seccomp

# Sandboxes run as this user when the bot is root. Debian and systemd give the number to nobody.
UID_UNDER_ROOT = 60900

_OR_SSH = 'or set sandbox = "docker" or "ssh://user@host" in shellhand.toml.'

_ISOLATION = [
    *("--unshare-all", "--unshare-user", "--uid", "0", "--gid", "0", "--hostname", "sandbox"),
    *("--new-session", "--clearenv", "--chdir", "/"),
    *("--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER"),
    *("--cap-add", "CAP_SYS_CHROOT", "--cap-add", "CAP_NET_BIND_SERVICE"),
]
SYSTEM_FOLDERS = [
    *("--proc", "/proc", "--dev", "/dev"),
    *("--size", str(64 * 2**20), "--tmpfs", "/run"),
    *("--size", str(256 * 2**20), "--perms", "1777", "--tmpfs", "/dev/shm"),
    *("--remount-ro", "/dev"),  # Or that tmpfs could take half the host's memory.
]


def sandbox_uid() -> int:
    return os.geteuid() or UID_UNDER_ROOT


def hand_over(path: Path) -> None:
    """Makes the sandbox's user the owner of a tree that holds nothing of a sandbox's yet."""
    if os.geteuid() == 0:
        subprocess.run(["chown", "-hR", f"{UID_UNDER_ROOT}:{UID_UNDER_ROOT}", path], check=True)


class Launch:
    """One start of bubblewrap. Host folders and files get in only through `folder` and `data`."""

    def __init__(self) -> None:
        self._folders: list[Path] = []
        self._descriptors: list[int] = []

    def folder(self, path: Path) -> str:
        """The path by which bubblewrap can reach a host folder."""
        self._folders.append(path)
        return f"/tmp/{len(self._folders) - 1}" if os.geteuid() == 0 else str(path)

    def data(self, content: bytes) -> str:
        descriptor = os.memfd_create("shellhand")
        os.write(descriptor, content)
        os.lseek(descriptor, 0, os.SEEK_SET)
        return self.descriptor(descriptor)

    def descriptor(self, number: int) -> str:
        """Passes on an open descriptor, and closes it here after the start."""
        self._descriptors.append(number)
        return str(number)

    def start(self, arguments: list[str]) -> subprocess.Popen[bytes]:
        """Its output and errors come on `stdout`."""
        try:
            command = [_executable(), *_ISOLATION, "--seccomp", self.data(seccomp.program()), *arguments]
            if os.geteuid() == 0:
                drop_root = str(Path(__file__).with_name("drop_root.py"))
                folders = map(str, self._folders)
                command = [sys.executable, "-IS", drop_root, str(UID_UNDER_ROOT), *folders, "--", *command]
            return subprocess.Popen(
                command,
                env={},
                cwd="/",
                umask=0o022,
                pass_fds=self._descriptors,
                start_new_session=True,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        finally:
            for descriptor in self._descriptors:
                os.close(descriptor)


@cache  # Only once it has passed.
def check_isolation() -> None:
    """Raises, naming the fix, where this machine can't isolate a sandbox."""
    _executable()
    trial = Launch().start(["--ro-bind", "/", "/", *SYSTEM_FOLDERS, "/bin/true"])
    complaint = trial.communicate()[0].decode(errors="replace").strip()
    if trial.returncode:
        raise SandboxError(f"No sandbox can be isolated here ({complaint}). {_fix(complaint)}, {_OR_SSH}")


def _fix(complaint: str) -> str:
    if "mount namespace" in complaint:
        return "Run shellhand as an ordinary user, outside a container"
    if "Unknown option" in complaint:
        return "Install bubblewrap 0.8 or later"
    if "uid map" in complaint or "RTM_NEWADDR" in complaint:
        return "Allow bwrap user namespaces in AppArmor, as docs/sandboxes.md shows"
    return "Allow unprivileged user namespaces (sysctl user.max_user_namespaces, or the container's profile)"


def can_overlay(image: Path, folder: Path) -> bool:
    """Not before bubblewrap 0.11, nor on some file systems, such as NFS or another overlay."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for name in ("upper", "work"):
            Path(scratch, name).mkdir()
        hand_over(Path(scratch))
        launch = Launch()
        layers = launch.folder(Path(scratch))
        trial = launch.start([*overlay(launch.folder(image), layers), "/bin/true"])
        trial.communicate()
    return trial.returncode == 0


def overlay(image: str, layers: str) -> list[str]:
    return ["--overlay-src", image, "--overlay", f"{layers}/upper", f"{layers}/work", "/"]


def _executable() -> str:
    if sys.platform != "linux":
        raise SandboxError(f"The local sandbox needs Linux. Run shellhand there, {_OR_SSH}")
    if not (path := shutil.which("bwrap")):
        raise SandboxError(f"The local sandbox needs bubblewrap. Run `sudo apt-get install bubblewrap`, {_OR_SSH}")
    return path
