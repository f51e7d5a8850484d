"""Parses and applies a channel's `network` setting, which is "public", "none" or a list of hosts."""

import hashlib
import ipaddress
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

PUBLIC = "public"
PROXY_PORT = 3128  # A sandbox finds the bot's proxy at this port of its loopback.
OWN_HOSTS = ("localhost", "127.0.0.1", "::1")  # Its programs send nothing for these to the proxy.
_RULE = re.compile(r"(?P<host>(?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*\.?|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?")

Address = tuple[str, int]


def parse_network_rules(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        word = value.strip().lower()
        if word == PUBLIC:
            return (PUBLIC,)
        if word == "none":
            return ()
    elif isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        rules = tuple(item.strip().lower() for item in value)
        if all(map(_is_valid_rule, rules)):
            return rules
    raise ValueError('should be "public", "none" or a list such as ["example.com", "*.example.org", "10.0.0.5:8080"]')


def lists_host(rules: Sequence[str], host: str, port: int) -> bool:
    """Returns whether a rule names this very host. Such a host may have a private address."""
    return _canonical(host) in _hosts_for_port(rules, port)


def allows_public_host(rules: Sequence[str], host: str, port: int) -> bool:
    """Returns whether "public" or a wildcard allows this host. Such a host must have a public address."""
    domains = tuple(listed[1:] for listed in _hosts_for_port(rules, port) if listed.startswith("*."))
    return PUBLIC in rules or _canonical(host).endswith(domains)


def parse_host(text: str) -> tuple[str, int | None] | None:
    """Returns the host and the port of "host" or "host:port", or None for anything else."""
    rule = text.lower()
    match = _RULE.fullmatch(rule)
    if not match or not _is_valid_rule(rule) or rule == PUBLIC or rule.startswith("*"):
        return None
    return _canonical(match["host"]), int(match["port"]) if match["port"] else None


def is_same_host(one: str, other: str) -> bool:
    return _canonical(one) == _canonical(other) or (is_own_host(one) and is_own_host(other))


def is_own_host(host: str) -> bool:
    return _canonical(host) in OWN_HOSTS


def tcp_addresses(rules: Sequence[str]) -> list[Address]:
    """Returns each listed host:port. A sandbox reaches these with plain TCP, at addresses of its own loopback."""
    listed = [(host, port) for host, port in filter(None, map(parse_host, rules)) if port]
    return [(host, port) for host, port in listed if not (is_own_host(host) and port == PROXY_PORT)]


def name_in_sandbox(host: str) -> str:
    """A sandbox can't take on another machine's IP address, so such a host gets a name."""
    with suppress(ValueError):
        if not ipaddress.ip_address(host).is_loopback:
            return "ip-" + re.sub("[.:]+", "-", host)
    return host


def address_in_sandbox(host: str) -> str:
    """Returns where on its loopback a sandbox finds the host. All of the bot's processes come to the same answer."""
    with suppress(ValueError):
        if is_own_host(host) or ipaddress.ip_address(host).is_loopback:
            return host
    second, third, fourth = (1 + byte % 254 for byte in hashlib.sha256(host.encode()).digest()[:3])
    return f"127.{second}.{third}.{fourth}"


def loopback_warnings(rules: Sequence[str]) -> Iterator[str]:
    for rule, port in _loopback_rules(rules):
        if not port:
            yield f'network lists {rule}, which in a sandbox is the sandbox itself. Name the port, as in "{rule}:8080"'
        elif port == PROXY_PORT:
            yield f"network lists {rule}, where a sandbox has shellhand's proxy. Move that server to another port"


def _loopback_rules(rules: Sequence[str]) -> Iterator[tuple[str, int | None]]:
    for match in filter(None, map(_RULE.fullmatch, rules)):
        if is_own_host(match["host"]):
            yield match[0], int(match["port"]) if match["port"] else None


def _is_valid_rule(rule: str) -> bool:
    match = _RULE.fullmatch(rule)
    if not match or rule == "none":
        return False
    return not match["port"] or 0 < int(match["port"]) < 65536


def _hosts_for_port(rules: Sequence[str], port: int) -> set[str]:
    """Returns the listed hosts whose rule names this port, or no port."""
    hosts = set()
    for rule in rules:
        match = _RULE.fullmatch(rule)
        if rule != PUBLIC and match and int(match["port"] or port) == port:
            hosts.add(_canonical(match["host"]))
    return hosts


def _canonical(host: str) -> str:
    with suppress(ValueError):
        return str(ipaddress.ip_address(host.strip("[]")))
    return host.lower().removesuffix(".")
