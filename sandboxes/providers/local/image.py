"""The Debian image that all local sandboxes start from. It is built once, with no need for root."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import structlog
from filelock import FileLock, Timeout

from core.errors import SandboxError
from core.settings.environment import Settings
from sandboxes.guest import guest_file
from sandboxes.network import mirrors
from sandboxes.network.certificates import trusted_certificates
from sandboxes.providers.local import bubblewrap

log = structlog.get_logger()

# Sandboxes are overlays on the image, so an image is never changed: a new recipe needs a new number.
RECIPE = 3
_PACKAGES = [
    *("apt", "ca-certificates", "openssh-server", "python3", "sudo", "tmux"),
    *("curl", "file", "gh", "git", "iproute2", "jq", "less", "patch", "procps", "ripgrep", "unzip", "vim"),
    *("gcc", "libc6-dev", "make", "nodejs", "python-is-python3", "python3-pip", "python3-venv", "xz-utils"),
]
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_APT_SETTINGS = """\
APT::Sandbox::User "root";
APT::Install-Recommends "false";
Acquire::Languages "none";
Acquire::Retries "3";
"""

Report = Callable[[str, int], None]  # It gets the stage's name, and how many percent of the stage are done.


def image_path(settings: Settings, recipe: int | None = None) -> Path:
    return settings.shellhand_cache / "images" / f"debian-{recipe or RECIPE}-uid{bubblewrap.sandbox_uid()}"


def recipe_of(image: Path) -> int:
    return int(image.name.split("-")[1])


def newest_image(settings: Settings) -> Path | None:
    """Returns the newest image in the cache, which may be that of an earlier release."""
    images = (image_path(settings, recipe) for recipe in range(RECIPE, 0, -1))
    return next(filter(Path.exists, images), None)


def can_be_built() -> bool:
    return bool(shutil.which("apt-get")) and _KEYRING.exists()


def ensure_image(settings: Settings, report: Report) -> Path:
    """Returns the image's path, and builds the image first if it is missing.

    If that fails, an earlier release's image will do, so that an upgrade works with no way to a mirror.
    """
    image = image_path(settings)
    if image.exists():
        return image
    bubblewrap.check_isolation()
    try:
        _build_once(settings, image, report)
    except SandboxError as error:
        earlier = newest_image(settings)
        if not earlier:
            raise
        log.warning("new sandboxes get the earlier image", cause=str(error))
        return earlier
    return image


def _build_once(settings: Settings, image: Path, report: Report) -> None:
    image.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{image}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        report("waiting for another shellhand that is building it", 0)
        lock.acquire()
    try:
        if not image.exists():
            sources = mirrors.debian_sources(settings.shellhand_debian_mirror)
            _Build(Path(f"{image}.build"), sources, report).run(image)
    finally:
        lock.release()


class _Build:
    """One build of the image, in a scratch folder. The image gets its name only when it is complete."""

    def __init__(self, folder: Path, sources: list[mirrors.Source], report: Report) -> None:
        self._folder = folder
        self._sources = sources
        self._report = report
        self._apt = folder / "apt"
        self._root = folder / "root"

    def run(self, image: Path) -> None:
        if not can_be_built():
            raise SandboxError(
                "The sandbox image is built with apt and Debian's keys. On Debian or Ubuntu run `sudo apt-get "
                'install debian-archive-keyring`; elsewhere use sandbox = "docker" in shellhand.toml.'
            )
        shutil.rmtree(self._folder, ignore_errors=True)
        try:
            self._configure_apt()
            package_count = self._download()
            self._unpack_essentials()
            self._install(package_count)
            self._root.rename(image)
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _configure_apt(self) -> None:
        """Sets up an apt with state of its own, which touches nothing of the host's."""
        for name in ("apt.conf.d", "preferences.d", "state/lists/partial", "cache/archives/partial", "essential"):
            (self._apt / name).mkdir(parents=True)
        (self._apt / "state/status").touch()
        (self._apt / "sources.list").write_text(
            "".join(f"deb [signed-by={_KEYRING}] {url} {release} main\n" for url, release in self._sources)
        )
        host_settings = subprocess.run(["apt-config", "dump"], capture_output=True, text=True).stdout
        date_checks = "".join(re.findall(r"^Acquire::Check-(?:Valid-Until|Date) .*\n", host_settings, re.M))
        proxies = "".join(re.findall(r"^Acquire::https?::Proxy.*\n", host_settings, re.M | re.I))
        folders = (
            f'Dir::Etc "{self._apt}"; Dir::Etc::main "none"; Dir::Cache "{self._apt}/cache";\n'
            f'Dir::State "{self._apt}/state"; Dir::State::status "{self._apt}/state/status";\n'
        )
        (self._apt / "shared.conf").write_text(_APT_SETTINGS + date_checks)  # install.sh copies this into the image.
        (self._apt / "ca.pem").write_bytes(trusted_certificates())  # apt does not read SSL_CERT_FILE.
        trust = f'Acquire::https::CaInfo "{self._apt}/ca.pem";\n'
        (self._apt / "apt.conf").write_text(_APT_SETTINGS + date_checks + proxies + trust + folders)

    def _download(self) -> int:
        """Downloads all packages, sets the essential ones apart, and returns how many there are in all."""
        self._report("reading Debian's package lists", 0)
        self._apt_get("update", "--error-on=any")
        # Debian 12 needs a package to say that /usr is merged; later releases don't have it.
        essential = ["?essential", "mawk", "?exact-name(usr-is-merged)"]
        essential_names = self._packages_needed_for(*essential)
        package_count = len(self._packages_needed_for(*essential, *_PACKAGES))
        download = self._start_apt_get("--yes", "--download-only", "install", *essential, *_PACKAGES)
        self._follow(download, "Get:", "downloading packages", package_count)
        for name in essential_names:
            for archive in (self._apt / "cache/archives").glob(f"{name}_*.deb"):
                archive.rename(self._apt / "essential" / archive.name)
        return package_count

    def _packages_needed_for(self, *patterns: str) -> list[str]:
        return re.findall(r"^Inst ([^ :]+)", self._apt_get("--simulate", "install", *patterns), re.M)

    def _unpack_essentials(self) -> None:
        """Unpacks just enough for dpkg to run inside the image and install everything properly."""
        self._report("unpacking the base system", 0)
        script = """
            mkdir "$1" && cd "$1" && shift
            for name in bin sbin lib lib64; do mkdir -p usr/$name && ln -s usr/$name $name; done
            for archive; do
                dpkg-deb --fsys-tarfile "$archive" | tar -x --no-same-owner --keep-directory-symlink
            done
            rm -rf usr/share/doc usr/share/man usr/share/locale
        """
        archives = map(str, (self._apt / "essential").iterdir())
        self._follow(_start("bash", "-ec", f"set -o pipefail; {script}", "unpack", str(self._root), *archives))

    def _install(self, package_count: int) -> None:
        for name in ("one_user.sh", "as_user.c"):
            (self._apt / name).write_bytes(guest_file(name))
        bubblewrap.hand_over(self._root)
        bubblewrap.hand_over(self._apt)
        launch = bubblewrap.Launch()
        install = launch.start(
            [
                *("--die-with-parent", "--bind", launch.folder(self._root), "/", *bubblewrap.SYSTEM_FOLDERS),
                *("--ro-bind", launch.folder(self._apt), "/run/build"),
                *("/bin/sh", "-c", guest_file("install.sh").decode()),
            ]
        )
        # Each package is unpacked and then set up. Two packages go through that twice.
        self._follow(install, ("Unpacking ", "Setting up "), "installing packages", 2 * package_count + 4)

    def _apt_get(self, *arguments: str) -> str:
        return self._follow(self._start_apt_get(*arguments))

    def _start_apt_get(self, *arguments: str) -> subprocess.Popen[bytes]:
        proxy_variables = mirrors.apt_proxy_variables(self._sources)
        return _start("apt-get", *arguments, APT_CONFIG=str(self._apt / "apt.conf"), **proxy_variables)

    def _follow(
        self, process: subprocess.Popen[bytes], counted: str | tuple[str, ...] = (), stage: str = "", total: int = 1
    ) -> str:
        """Waits for the process and returns its output. Each line that starts with `counted` is a step of `total`."""
        lines: list[str] = []
        steps = 0
        with process:
            try:
                for line in process.stdout or ():
                    lines.append(line.decode(errors="replace"))
                    if lines[-1].startswith(counted):
                        steps += 1
                        self._report(stage, min(100 * steps // total, 100))
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            raise SandboxError(f"The sandbox image could not be built:\n{''.join(lines[-8:]).rstrip()}")
        return "".join(lines)


def _start(*command: str, **variables: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command,
        env={**os.environ, "LC_ALL": "C", **variables},
        umask=0o022,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
