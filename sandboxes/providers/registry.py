"""Picks the provider for a channel, and checks the channel's settings against it."""

from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec

from core.errors import MissingExtraError, SandboxError, SettingsError
from core.settings.channel_settings import ChannelSettings
from core.settings.environment import Settings, variable_in
from sandboxes.providers.base import Provider, ProviderContext
from sandboxes.providers.local import bubblewrap, image
from sandboxes.providers.local.provider import LocalProvider
from sandboxes.providers.ssh import SshProvider

_WARNINGS_WITH_WORKERS = {
    "local": "a local sandbox is on one machine, so `serve` and every worker must run there, with one SHELLHAND_HOME. "
    'For several machines, use sandbox = "kubernetes", "docker" or "ssh://…"',
    "docker": "`serve` and every worker must use the same Docker engine (DOCKER_HOST)",
}


def kind_of(rules: ChannelSettings, settings: Settings) -> str:
    """Returns the name of the channel's provider, with "auto" resolved."""
    if rules.provider != "auto":
        return rules.provider
    return "docker" if _why_not_local(settings) else "local"


def provider_for(context: ProviderContext, kind: str) -> Provider:
    return _PROVIDERS[kind](context)


def check_settings(rules: ChannelSettings, settings: Settings, variables: Mapping[str, str]) -> None:
    """Raises if a sandbox with these settings could not work at all."""
    for name in rules.env:
        if variable_in(variables, name) is None:
            raise SettingsError(f"env names {name}, which is not set. Set it in the environment or in .env.")
    if kind_of(rules, settings) == "kubernetes":
        if not find_spec("kubernetes_asyncio"):
            raise MissingExtraError('sandbox = "kubernetes"', "kubernetes")
        if not rules.image:
            raise SettingsError('sandbox = "kubernetes" needs `image`: build deploy/Dockerfile, push it and name it.')


def startup_warnings(rules: ChannelSettings, settings: Settings, has_peers: bool) -> Iterator[str]:
    """Yields what to warn of at start-up. `has_peers` says whether several processes share the sandboxes."""
    kind = kind_of(rules, settings)
    if has_peers and kind in _WARNINGS_WITH_WORKERS:
        yield _WARNINGS_WITH_WORKERS[kind]
    if kind == "local" and rules.image:
        yield 'image is not used by a local sandbox. To use it, set sandbox = "docker"'


def _why_not_local(settings: Settings) -> str:
    """Returns the reason that a local sandbox can't run on this machine, or "" if it can."""
    try:
        bubblewrap.check_isolation()
    except SandboxError as error:
        return str(error)
    has_image = image.image_path(settings).exists() or image.can_be_built()
    return "" if has_image else "A local sandbox needs apt and debian-archive-keyring."


def _make_docker(context: ProviderContext) -> Provider:
    from sandboxes.providers.docker import DockerProvider  # Docker's client is slow to import.

    why_not_local = _why_not_local(context.settings) if context.rules.provider == "auto" else ""
    return DockerProvider(context, why_not_local)


def _make_kubernetes(context: ProviderContext) -> Provider:
    from sandboxes.providers.kubernetes import KubernetesProvider  # Its client is an optional extra.

    return KubernetesProvider(context)


_PROVIDERS: dict[str, Callable[[ProviderContext], Provider]] = {
    "local": LocalProvider,
    "ssh": SshProvider,
    "docker": _make_docker,
    "kubernetes": _make_kubernetes,
}
