"""The package mirrors that the host uses, as its own tools report them."""

import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from core.errors import SandboxError

_RELEASE_ELSEWHERE = "trixie"
_APT_TEMPLATE = Path("/usr/share/python-apt/templates/Debian.info")  # Ubuntu's note of where Debian is.
_ASK_PIP = (
    "from pip._internal.models.index import PyPI; print(PyPI.url, 'https://' + PyPI.file_storage_domain); "
    "from pip._internal.cli.main import main; main(['config', 'list'])"
)


class Source(NamedTuple):
    url: str
    release: str


def debian_sources(chosen_mirror: str | None) -> list[Source]:
    if chosen_mirror:
        return [Source(chosen_mirror, _RELEASE_ELSEWHERE)]
    listed = _ask("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Origin: Debian")
    if sources := {Source(_resolved(url), release) for url, release in map(str.split, listed.splitlines())}:
        return sorted(sources)
    if _APT_TEMPLATE.exists() and (named := re.search(r"^BaseURI: (\S+)", _APT_TEMPLATE.read_text(), re.M)):
        return [Source(named[1], _RELEASE_ELSEWHERE)]
    raise SandboxError(
        "No Debian mirror is known to build the sandbox image from. Run `sudo apt-get update`, or set "
        "SHELLHAND_DEBIAN_MIRROR to a mirror's address."
    )


@cache
def endpoints(chosen_mirror: str | None) -> frozenset[tuple[str, int]]:
    """The host and port of each mirror that apt, pip and npm use."""
    apt = _ask("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").split()
    pip = next(filter(None, (_ask(python, "-I", "-c", _ASK_PIP) for python in _pythons())), "")
    indexes = [line for line in pip.splitlines() if "=" not in line or "index-url=" in line]
    said = " ".join([chosen_mirror or "", *map(_resolved, apt), *indexes, _ask("npm", "config", "get", "registry")])
    urls = map(urlsplit, re.findall(r"https?://[^\s'\"\\]+", said))
    return frozenset((url.hostname, url.port or {"http": 80, "https": 443}[url.scheme]) for url in urls if url.hostname)


def _pythons() -> list[str]:
    return [f"{sys.base_prefix}/bin/python3", "/usr/bin/python3"]


def _resolved(url: str) -> str:
    """Debian's cloud images name a file that lists the mirrors."""
    if not url.startswith("mirror+file:"):
        return url
    listing = Path(urlsplit(url).path).read_text()
    return next(iter(re.findall(r"^https?://\S+", listing, re.M)), url)


def _ask(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, cwd="/", timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
