"""The package mirrors that the host uses, as its own tools report them."""

import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from yarl import URL

from core.errors import SandboxError
from core.settings.proxies import proxy_for_outside
from sandboxes.network.addresses import is_private
from sandboxes.network.resolver import addresses_of

_DEFAULT_RELEASE = "trixie"  # This is used where the host's apt names no Debian release.
_APT_TEMPLATE = Path("/usr/share/python-apt/templates/Debian.info")  # Ubuntu notes Debian's address here.
_PRINT_PIP_SETTINGS = (
    "from pip._internal.models.index import PyPI; print(PyPI.url, 'https://' + PyPI.file_storage_domain); "
    "from pip._internal.cli.main import main; main(['config', 'list'])"
)
_URL_IN_TEXT = re.compile(r"https?://[^\s'\"\\]+")
_TIMEOUT_SECONDS = 30


class Source(NamedTuple):
    """A line of apt's sources.list."""

    url: str
    release: str


def debian_sources(chosen_mirror: str | None) -> list[Source]:
    """Returns the sources to build the sandbox's image from."""
    if chosen_mirror:
        return [Source(chosen_mirror, _DEFAULT_RELEASE)]
    sources = _apt_debian_sources() or _ubuntu_debian_sources()
    if not sources:
        raise SandboxError(
            "No Debian mirror is known to build the sandbox image from. Run `sudo apt-get update`, or set "
            "SHELLHAND_DEBIAN_MIRROR to a mirror's address."
        )
    return sources


def apt_proxy_variables(sources: list[Source]) -> dict[str, str]:
    """Returns what the host's apt needs beside the bot's own variables, to reach these mirrors as a sandbox would."""
    for url in (URL(source.url) for source in sources):
        proxy = proxy_for_outside(url)
        if proxy and url.scheme == "http" and not any(map(is_private, addresses_of(url.host or "", url.port or 0))):
            return {"http_proxy": proxy}
    return {}


@cache
def endpoints(chosen_mirror: str | None) -> frozenset[tuple[str, int]]:
    """Returns the host and port of each mirror that apt, pip and npm use."""
    mentions = [chosen_mirror or "", *_apt_urls(), *_pip_index_lines(), _output_of("npm", "config", "get", "registry")]
    urls = [URL(text, encoded=True) for text in _URL_IN_TEXT.findall(" ".join(mentions))]
    return frozenset((url.raw_host.lower(), url.port) for url in urls if url.raw_host and url.port)


def _apt_debian_sources() -> list[Source]:
    listed = _output_of("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Origin: Debian")
    sources = set()
    for line in listed.splitlines():
        url, release = line.split()
        sources.add(Source(_follow_mirror_list(url), release))
    return sorted(sources)


def _ubuntu_debian_sources() -> list[Source]:
    if not _APT_TEMPLATE.exists():
        return []
    base = re.search(r"^BaseURI: (\S+)", _APT_TEMPLATE.read_text(), re.M)
    return [Source(base[1], _DEFAULT_RELEASE)] if base else []


def _apt_urls() -> list[str]:
    listed = _output_of("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")
    return [_follow_mirror_list(url) for url in listed.split()]


def _pip_index_lines() -> list[str]:
    """Returns the lines that name pip's default and configured indexes, from the first Python that has pip."""
    for python in (f"{sys.base_prefix}/bin/python3", "/usr/bin/python3"):
        if settings := _output_of(python, "-I", "-c", _PRINT_PIP_SETTINGS):
            return [line for line in settings.splitlines() if "=" not in line or "index-url=" in line]
    return []


def _follow_mirror_list(url: str) -> str:
    """Returns the first mirror in the file that a `mirror+file:` URL names. Debian's cloud images use such URLs."""
    if not url.startswith("mirror+file:"):
        return url
    listing = Path(URL(url, encoded=True).raw_path).read_text()
    first = re.search(r"^https?://\S+", listing, re.M)
    return first[0] if first else url


def _output_of(*command: str) -> str:
    """Returns the command's output, or nothing if the program is missing or hangs."""
    try:
        return subprocess.run(command, capture_output=True, text=True, cwd="/", timeout=_TIMEOUT_SECONDS).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
