"""Picks the provider for a channel, and checks the channel's settings against it."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.util import find_spec

from core.errors import MissingExtraError, SandboxError, SettingsError
from core.settings.channel_settings import ChannelSettings
from core.settings.channels import Channels
from core.settings.channels_file import DEFAULTS
from core.settings.environment import Settings, variable_in
from core.settings.network import loopback_warnings
from core.settings.sections import NamedTables
from sandboxes.providers.base import ManagedProvider, Provider, ProviderContext
from sandboxes.providers.local import bubblewrap, image
from sandboxes.providers.local.provider import LocalProvider
from sandboxes.providers.ssh import SshProvider

_ENGINE_TRIAL_SECONDS = 5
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
        _require_kubernetes_extra()
        if not rules.image:
            raise SettingsError('sandbox = "kubernetes" needs `image`: build deploy/Dockerfile, push it and name it.')


def startup_warnings(rules: ChannelSettings, settings: Settings, has_peers: bool) -> Iterator[str]:
    """Yields what to warn of at start-up. `has_peers` says whether several processes share the sandboxes."""
    kind = kind_of(rules, settings)
    if has_peers and kind in _WARNINGS_WITH_WORKERS:
        yield _WARNINGS_WITH_WORKERS[kind]
    if kind == "local" and rules.image:
        yield 'image is not used by a local sandbox. To use it, set sandbox = "docker"'
    if kind == "local" and bubblewrap.is_restricted_by_ubuntu():
        yield (
            "AppArmor denies a local sandbox all capabilities, so root there can't listen on a port below 1024 or "
            "write to a read-only file. docs/sandboxes.md shows how to lift that"
        )
    if kind != "ssh":
        yield from loopback_warnings(rules.network)


def engine_problems(channels: Iterable[ChannelSettings], settings: Settings) -> dict[str, str]:
    """Tries the container engines that these channels use, and returns the cause and the fix for each that fails."""
    problems = {}
    rules_by_kind = {kind_of(rules, settings): rules for rules in channels}
    for kind, rules in rules_by_kind.items():
        if kind not in ("docker", "kubernetes"):
            continue
        try:
            asyncio.run(asyncio.wait_for(_try_engine(kind, rules, settings), _ENGINE_TRIAL_SECONDS))
        except SandboxError as error:
            problems[kind] = str(error)
        except TimeoutError:
            problems[kind] = f"It gave no answer in {_ENGINE_TRIAL_SECONDS} seconds. `shellhand doctor` tells more."
    return problems


async def _try_engine(kind: str, rules: ChannelSettings, settings: Settings) -> None:
    context = ProviderContext(
        "console:main", Channels({DEFAULTS: rules}, NamedTables()), settings, report=lambda _: None
    )
    provider = provider_for(context, kind)
    assert isinstance(provider, ManagedProvider)
    await provider.is_running()


def _why_not_local(settings: Settings) -> str:
    """Returns the reason that a local sandbox can't run on this machine, or "" if it can."""
    try:
        bubblewrap.check_isolation()
    except SandboxError as error:
        return str(error)
    has_image = image.newest_image(settings) or image.can_be_built()
    return "" if has_image else "A local sandbox needs apt and debian-archive-keyring."


def _make_docker(context: ProviderContext) -> Provider:
    from sandboxes.providers.docker import DockerProvider  # Docker's client is slow to import.

    why_not_local = _why_not_local(context.settings) if context.rules.provider == "auto" else ""
    return DockerProvider(context, why_not_local)


def _make_kubernetes(context: ProviderContext) -> Provider:
    _require_kubernetes_extra()
    from sandboxes.providers.kubernetes import KubernetesProvider

    return KubernetesProvider(context)


def _require_kubernetes_extra() -> None:
    if not find_spec("kubernetes_asyncio"):
        raise MissingExtraError('sandbox = "kubernetes"', "kubernetes")


_PROVIDERS: dict[str, Callable[[ProviderContext], Provider]] = {
    "local": LocalProvider,
    "ssh": SshProvider,
    "docker": _make_docker,
    "kubernetes": _make_kubernetes,
}
