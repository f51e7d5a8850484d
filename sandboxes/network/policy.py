"""Decides from a channel's `network` setting whether its sandbox may reach a host, and at which addresses."""

import asyncio
import socket
from collections.abc import Callable, Sequence
from enum import IntEnum
from http import HTTPStatus

import structlog
from aiohappyeyeballs import AddrInfoType

from core.settings import network
from core.settings.channel_settings import ChannelSettings
from sandboxes.network import mirrors
from sandboxes.network.addresses import is_public, is_this_machine
from sandboxes.network.messages import RefusalError

log = structlog.get_logger()

_MAX_HOST_LENGTH = 253  # DNS allows no more. A longer name is cut in logs and messages.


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
        debian_mirror: str | None,
        report: Callable[[str], None],
    ) -> None:
        self._channel = channel
        self._current_settings = current_settings
        self._debian_mirror = debian_mirror
        self._report = report

    def access_to(self, host: str, port: int) -> Access:
        if network.lists_host(self._rules, host, port):
            return Access.IF_PUBLIC if self._current_settings().is_plain else Access.EVEN_IF_PRIVATE
        if network.allows_public_host(self._rules, host, port):
            return Access.IF_PUBLIC
        return Access.NONE

    async def vetted_addresses(self, host: str, port: int) -> list[AddrInfoType]:
        """Looks the host up once and checks every address. Raises `RefusalError` if the host may not be reached.

        Connect only to the addresses returned, since the name might resolve differently a second time.
        """
        access = self.access_to(host, port)
        if access == Access.NONE:  # This comes before the lookup, which is traffic too.
            why = "is not on this channel's list" if self._rules else 'is refused by network = "none"'
            raise self._report_refusal(host, port, why)
        addresses = await _look_up(host, port)
        if access == Access.IF_PUBLIC and any(map(_is_private, addresses)) and not await self._is_mirror(host, port):
            raise self._report_refusal(host, port, "is a private address")
        return addresses

    @property
    def _rules(self) -> Sequence[str]:
        return self._current_settings().network

    async def _is_mirror(self, host: str, port: int) -> bool:
        """Returns whether this is one of the host machine's package mirrors, which "public" allows at any address."""
        if network.PUBLIC not in self._rules:
            return False
        return (host, port) in await asyncio.to_thread(mirrors.endpoints, self._debian_mirror)

    def _report_refusal(self, host: str, port: int, why: str) -> RefusalError:
        """Tells the log and the thread, and returns the error for the program that asked."""
        name = host[:_MAX_HOST_LENGTH]
        log.warning("sandbox traffic refused", channel=self._channel, host=name, port=port)
        target = f"[{name}]:{port}" if ":" in host else f"{name}:{port}"
        where = "shellhand.toml"
        if self._current_settings().is_plain:
            where += ", in a table that names this private channel,"
        reason = f"{target} {why}. Listing it under `network` in {where} allows it"
        self._report(f"blocked: {reason}")
        return RefusalError(HTTPStatus.FORBIDDEN, reason)


async def _look_up(host: str, port: int) -> list[AddrInfoType]:
    try:
        return list(await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise RefusalError(HTTPStatus.BAD_GATEWAY, f"the name {host} was not found") from None


def _is_private(address: AddrInfoType) -> bool:
    *_, socket_address = address
    ip = str(socket_address[0])
    return not is_public(ip) or is_this_machine(ip)
