"""Decides from a channel's `network` setting whether its sandbox may reach a host, and by which route."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from http import HTTPStatus

import structlog
from aiohappyeyeballs import AddrInfoType

from core.settings import network
from core.settings.channel_settings import ChannelSettings
from core.settings.credential_table import CredentialTable
from core.settings.network import Address
from core.settings.proxies import proxy_for, proxy_for_outside
from sandboxes.network import mirrors
from sandboxes.network.addresses import is_private, looks_public
from sandboxes.network.messages import ProxyRequest, RefusalError, host_and_port
from sandboxes.network.resolver import Resolver, on_own_thread
from sandboxes.network.upstream import UpstreamProxy

log = structlog.get_logger()

_MAX_HOST_LENGTH = 253  # DNS allows no more. A longer name is cut in logs and messages.


Route = UpstreamProxy | list[AddrInfoType]


class Access(IntEnum):
    """How far the settings let a channel reach a host. A higher value allows more."""

    NONE = 0
    IF_PUBLIC = 1
    EVEN_IF_PRIVATE = 2


class EgressPolicy:
    def __init__(
        self,
        channel: str,
        current_settings: Callable[[], ChannelSettings],
        current_credentials: Callable[[], Mapping[str, CredentialTable]],
        debian_mirror: str | None,
        report: Callable[[str], None],
    ) -> None:
        self._channel = channel
        self._current_settings = current_settings
        self._current_credentials = current_credentials
        self._debian_mirror = debian_mirror
        self._report = report
        self._mirrors: asyncio.Future[frozenset[tuple[str, int]]] | None = None

    def access_to(self, host: str, port: int) -> Access:
        has_credential = self.credential_address(host, port) is not None
        spellings = network.OWN_HOSTS if has_credential and network.is_own_host(host) else (host,)
        if any(network.lists_host(self._rules, spelling, port) for spelling in spellings):
            return Access.IF_PUBLIC if self._current_settings().is_plain else Access.EVEN_IF_PRIVATE
        if network.allows_public_host(self._rules, host, port):
            return Access.EVEN_IF_PRIVATE if has_credential else Access.IF_PUBLIC
        return Access.NONE

    def credential_address(self, host: str, port: int) -> Address | None:
        """Returns the address as one of the channel's credentials spells it, if any of them names it."""
        addresses = (table.address_for(host, port) for table in self._current_credentials().values())
        return next(filter(None, addresses), None)

    @property
    def tcp_addresses(self) -> list[Address]:
        """The listed ports, and those of credentials on `localhost`, for which programs don't ask a proxy."""
        addresses = network.tcp_addresses(self._rules)
        if self._current_settings().is_plain:
            return [address for address in addresses if not network.is_own_host(address[0])]
        of_credentials = [address for table in self._current_credentials().values() for address in table.addresses]
        on_localhost = [each for each in of_credentials if network.is_own_host(each[0]) and self.access_to(*each)]
        return list(dict.fromkeys(addresses + on_localhost))

    async def route(self, request: ProxyRequest, resolver: Resolver) -> Route:
        """Returns the company's proxy, or else the host's addresses. Raises `RefusalError` if it may not be reached.

        Connect only to the addresses returned, since the name might resolve differently a second time.
        """
        host, port = request.host, request.port
        access = self.access_to(host, port)
        if access == Access.NONE:  # This comes before the lookup, which is traffic too.
            why = "is not on this channel's list" if self._rules else 'is refused by network = "none"'
            raise self._refuse(host, port, why)

        # To the company's proxy, localhost would be its own machine.
        proxy = None if network.is_own_host(host) else proxy_for_outside(request.url)
        addresses = await (resolver.look_up_briefly if proxy else resolver.look_up)(host, port)
        has_private_address = any(map(is_private, addresses))
        may_be_private = has_private_address or (proxy and not looks_public(host))
        if may_be_private and access == Access.IF_PUBLIC and not await self._is_mirror(host, port):
            raise self._refuse(host, port, "is a private address")

        if proxy and has_private_address:
            proxy = proxy_for(request.url)
        if not proxy and not addresses:
            raise RefusalError(HTTPStatus.BAD_GATEWAY, f"the name {host} was not found")
        return UpstreamProxy(proxy) if proxy else addresses

    def report(self, host: str, port: int, refusal: RefusalError) -> None:
        """Tells the log and the thread of a refusal, since most programs show only its status."""
        log.warning("sandbox traffic refused", channel=self._channel, host=host[:_MAX_HOST_LENGTH], port=port)
        self._report(f"blocked: {refusal}")
        refusal.is_reported = True

    @property
    def _rules(self) -> Sequence[str]:
        return self._current_settings().network

    async def _is_mirror(self, host: str, port: int) -> bool:
        """Returns whether this is one of the host machine's package mirrors, which "public" allows at any address."""
        if network.PUBLIC not in self._rules:
            return False
        self._mirrors = self._mirrors or on_own_thread(lambda: mirrors.endpoints(self._debian_mirror))
        return (host, port) in await asyncio.shield(self._mirrors)

    def _refuse(self, host: str, port: int, why: str) -> RefusalError:
        where = "shellhand.toml"
        if self._current_settings().is_plain:
            where += ", in a table that names this private channel,"
        target = host_and_port(host[:_MAX_HOST_LENGTH], port)
        refusal = RefusalError(HTTPStatus.FORBIDDEN, f"{target} {why}. Listing it under `network` in {where} allows it")
        self.report(host, port, refusal)
        return refusal
