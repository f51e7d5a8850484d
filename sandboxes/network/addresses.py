"""Tells addresses on the public internet from those that lead into the team's own systems."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_NAT64 = ip_network("64:ff9b::/96")
_AZURE_HOST_SERVICES = ip_address("168.63.129.16")
_ANY_PORT = 9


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
