"""Which provider a channel gets, and what that provider can't do."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec

from core.channels import ChannelSettings
from core.errors import MissingExtraError, SandboxError, SettingsError
from core.settings import Settings
from sandboxes.providers.base import Provider, Site
from sandboxes.providers.local import bubblewrap, image
from sandboxes.providers.local.provider import LocalProvider
from sandboxes.providers.ssh import SshProvider

_LIMITS = ("memory_mb", "cpus", "max_processes", "disk_mb", "idle_seconds")
_UNENFORCED = {"ssh": ("network", "image", *_LIMITS), "local": ("cpus", "image")}
_TIED = {
    "local": "a local sandbox is on one machine, so `serve` and every worker must run there, with one SHELLHAND_HOME. "
    'For several machines, use sandbox = "kubernetes", "docker" or "ssh://…"',
    "docker": "`serve` and every worker must use the same Docker engine (DOCKER_HOST)",
}


def kind_of(rules: ChannelSettings, settings: Settings) -> str:
    if rules.provider != "auto":
        return rules.provider
    return "docker" if _why_not_local(settings) else "local"


def provider_for(site: Site, kind: str) -> Provider:
    return _PROVIDERS[kind](site)


def check(rules: ChannelSettings, settings: Settings, has_peers: bool) -> Iterator[str]:
    """Warnings for start-up. Raises for what can't work at all."""
    if unset := [name for name in rules.env if settings.variable(name) is None]:
        raise SettingsError(f"env names {unset[0]}, which is not set. Set it in the environment or in .env.")
    kind = kind_of(rules, settings)
    if kind == "kubernetes":
        if not find_spec("kubernetes_asyncio"):
            raise MissingExtraError('sandbox = "kubernetes"', "kubernetes")
        if not rules.image:
            raise SettingsError('sandbox = "kubernetes" needs `image`: build deploy/Dockerfile, push it and name it.')
        yield "network holds only if the cluster's network plugin enforces NetworkPolicy"
    if has_peers and kind in _TIED:
        yield _TIED[kind]
    if ignored := [name for name in _UNENFORCED.get(kind, ()) if name in rules.model_fields_set]:
        yield f"{', '.join(ignored)} can't be enforced on {'a team host' if kind == 'ssh' else 'a local sandbox'}"


def _why_not_local(settings: Settings) -> str:
    try:
        bubblewrap.check_isolation()
    except SandboxError as error:
        return str(error)
    has_image = image.image_path(settings).exists() or image.can_be_built()
    return "" if has_image else "A local sandbox needs apt and debian-archive-keyring."


def _docker(site: Site) -> Provider:
    from sandboxes.providers.docker import DockerProvider  # Only who uses it pays for loading its client.

    provider = DockerProvider(site)
    provider.why_not_local = _why_not_local(site.settings) if site.rules.provider == "auto" else ""
    return provider


def _kubernetes(site: Site) -> Provider:
    from sandboxes.providers.kubernetes import KubernetesProvider  # It is an extra.

    return KubernetesProvider(site)


_PROVIDERS: dict[str, Callable[[Site], Provider]] = {
    "local": LocalProvider,
    "ssh": SshProvider,
    "docker": _docker,
    "kubernetes": _kubernetes,
}
