"""Tells addresses on the public internet from those that lead into the team's own systems."""

import re
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from aiohappyeyeballs import AddrInfoType

_NAT64 = ip_network("64:ff9b::/96")
_AZURE_HOST_SERVICES = ip_address("168.63.129.16")
_ANY_PORT = 9
_FULL_NAME = re.compile(r"(?:[a-z0-9_-]+\.)+(?P<top_level>[a-z][a-z0-9-]*)\.?")
# The public DNS has none of these, and companies and clusters use them for their own hosts.
_PRIVATE_TOP_LEVELS = {
    "arpa",
    "corp",
    "home",
    "internal",
    "intranet",
    "lan",
    "local",
    "localdomain",
    "localhost",
    "svc",
}


def is_private(address: AddrInfoType) -> bool:
    *_, socket_address = address
    ip = str(socket_address[0])
    return not is_public(ip) or is_this_machine(ip)


def looks_public(host: str) -> bool:
    """Judges a host by its spelling, which is all there is to go by where only the company's proxy can look it up."""
    with suppress(ValueError):
        return is_public(host)
    name = _FULL_NAME.fullmatch(host)
    return name is not None and name["top_level"] not in _PRIVATE_TOP_LEVELS


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if embedded := _embedded_ipv4(address):
            return is_public(str(embedded))
        if address.is_site_local:
            return False
    if address.is_multicast or address.is_reserved or address == _AZURE_HOST_SERVICES:
        return False
    return address.is_global


def is_this_machine(address: str) -> bool:
    """Returns whether the address is this machine's. A public address reaches its servers as loopback does."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect((address, _ANY_PORT))  # For UDP this only asks the routing table, and sends nothing.
            return bool(probe.getsockname()[0] == address)
    except OSError:
        return False


def _embedded_ipv4(address: IPv6Address) -> IPv4Address | None:
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour
