"""Starts bubblewrap, never as root, and finds out what it can do on this machine."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from core.errors import SandboxError
from sandboxes.providers.local import seccomp

# Sandboxes run as this user when the bot is root. Neither Debian nor systemd assigns the number.
UID_UNDER_ROOT = 60900

_OTHER_PROVIDERS = 'or set sandbox = "docker" or "ssh://user@host" in shellhand.toml.'

_UBUNTUS_BWRAP = Path("/usr/bin/bwrap")
_UBUNTUS_PROFILE = Path("/etc/apparmor.d/bwrap-userns-restrict")
_APPARMOR_RESTRICTION = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")

_ISOLATION = [
    *("--unshare-all", "--unshare-user", "--uid", "0", "--gid", "0", "--hostname", "sandbox"),
    *("--new-session", "--clearenv", "--chdir", "/"),
    # A sandbox also works without these, and has to on Ubuntu 25.04 and later.
    *("--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER"),
    *("--cap-add", "CAP_SYS_CHROOT", "--cap-add", "CAP_NET_BIND_SERVICE"),
]
SYSTEM_FOLDERS = [
    *("--proc", "/proc", "--dev", "/dev"),
    *("--size", str(64 * 2**20), "--tmpfs", "/run"),
    *("--size", str(256 * 2**20), "--perms", "1777", "--tmpfs", "/dev/shm"),
    *("--remount-ro", "/dev"),  # A writable /dev could take half the host's memory.
]


def sandbox_uid() -> int:
    return os.geteuid() or UID_UNDER_ROOT


def hand_over(path: Path) -> None:
    """Makes the sandbox's user the owner of a tree. Use it only on a tree that no sandbox has written to."""
    if os.geteuid() == 0:
        subprocess.run(["chown", "-hR", f"{UID_UNDER_ROOT}:{UID_UNDER_ROOT}", path], check=True)


class Launch:
    """One start of bubblewrap. Host folders and files get in only through `folder` and `data`."""

    def __init__(self) -> None:
        self._folders: list[Path] = []
        self._descriptors: list[int] = []

    def folder(self, path: Path) -> str:
        """Returns the path by which bubblewrap can reach a host folder."""
        if os.geteuid() != 0:
            return str(path)
        if path not in self._folders:
            self._folders.append(path)
        return f"/tmp/{self._folders.index(path)}"  # drop_root.py mounts the folder there.

    def data(self, content: bytes) -> str:
        """Returns the number of a descriptor from which bubblewrap can read the content."""
        descriptor = os.memfd_create("shellhand")
        os.write(descriptor, content)
        os.lseek(descriptor, 0, os.SEEK_SET)
        return self.descriptor(descriptor)

    def descriptor(self, number: int) -> str:
        """Passes on an open descriptor, and closes it here after the start."""
        self._descriptors.append(number)
        return str(number)

    def start(self, arguments: list[str]) -> subprocess.Popen[bytes]:
        """Starts bubblewrap in a session of its own. Its output and its errors both come on `stdout`."""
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


@cache  # A failure is not cached, so a fix takes effect without a restart.
def check_isolation() -> None:
    """Raises an error that names the fix if this machine can't isolate a sandbox."""
    _executable()
    trial = Launch().start(["--ro-bind", "/", "/", *SYSTEM_FOLDERS, "/bin/true"])
    error_output = trial.communicate()[0].decode(errors="replace").strip()
    if trial.returncode:
        raise SandboxError(
            f"No sandbox can be isolated here ({error_output}). {_fix_for(error_output)}, {_OTHER_PROVIDERS}"
        )


def _fix_for(error_output: str) -> str:
    if "mount namespace" in error_output:
        return "Run shellhand as an ordinary user, outside a container"
    if "Unknown option" in error_output:
        return "Install bubblewrap 0.8 or later"
    is_restricted = _APPARMOR_RESTRICTION.exists() and _APPARMOR_RESTRICTION.read_text().strip() == "1"
    if is_restricted or "uid map" in error_output or "RTM_NEWADDR" in error_output:
        return _apparmor_fix()
    return "Allow unprivileged user namespaces (sysctl user.max_user_namespaces, or the container's profile)"


def _apparmor_fix() -> str:
    """Since 23.10, Ubuntu gives user namespaces only to programs with a profile. Since 25.04, bubblewrap has one."""
    if Path(_executable()).resolve() != _UBUNTUS_BWRAP:
        return (
            f"AppArmor can allow only {_UBUNTUS_BWRAP}. Run `sudo apt-get install bubblewrap` and put it first in PATH"
        )
    if _UBUNTUS_PROFILE.exists():
        return f"Load AppArmor's profile for bubblewrap with `sudo apparmor_parser -r {_UBUNTUS_PROFILE}`"
    profile = f"abi <abi/4.0>, profile bwrap {_UBUNTUS_BWRAP} flags=(unconfined) {{ userns, }}"
    path = "/etc/apparmor.d/bwrap"
    return f"Allow bubblewrap in AppArmor with `echo '{profile}' | sudo tee {path} && sudo apparmor_parser -r {path}`"


def is_restricted_by_ubuntu() -> bool:
    return _UBUNTUS_PROFILE.exists() and _UBUNTUS_BWRAP.exists() and is_chroot_denied()


def is_chroot_denied() -> bool:
    trial = Launch().start(["--ro-bind", "/", "/", "/usr/sbin/chroot", "/", "/bin/true"])
    return b"not permitted" in trial.communicate()[0]


def can_overlay(image: Path, folder: Path) -> bool:
    """Tries an overlay in the folder. It fails before bubblewrap 0.11, and on NFS or another overlay, among others."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for name in ("upper", "work"):
            Path(scratch, name).mkdir()
        hand_over(Path(scratch))
        launch = Launch()
        layers = launch.folder(Path(scratch))
        trial = launch.start([*overlay_arguments(launch.folder(image), layers), "/bin/true"])
        trial.communicate()
    return trial.returncode == 0


def overlay_arguments(image: str, layers: str) -> list[str]:
    """Returns the arguments that mount an overlay as the root. `layers` holds the folders `upper` and `work`."""
    return ["--overlay-src", image, "--overlay", f"{layers}/upper", f"{layers}/work", "/"]


def _executable() -> str:
    if sys.platform != "linux":
        raise SandboxError(f"The local sandbox needs Linux. Run shellhand there, {_OTHER_PROVIDERS}")
    path = shutil.which("bwrap")
    if not path:
        raise SandboxError(
            f"The local sandbox needs bubblewrap. Run `sudo apt-get install bubblewrap`, {_OTHER_PROVIDERS}"
        )
    return path
