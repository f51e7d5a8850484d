"""A channel's `network` setting: "public", "none", or a list of hosts."""

import ipaddress
import re
from collections.abc import Sequence
from contextlib import suppress

PUBLIC = "public"
_HOST = re.compile(r"(?P<host>(?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*\.?|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?")


def network_rules(value: object) -> tuple[str, ...]:
    if isinstance(value, str) and value.strip().lower() in (PUBLIC, "none"):
        return (PUBLIC,) if value.strip().lower() == PUBLIC else ()
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        rules = tuple(item.strip().lower() for item in value)
        found = [_HOST.fullmatch(rule) for rule in rules]
        if "none" not in rules and all(each and 0 < int(each["port"] or 1) < 65536 for each in found):
            return rules
    raise ValueError('should be "public", "none" or a list such as ["example.com", "*.example.org", "10.0.0.5:8080"]')


def names(rules: Sequence[str], host: str, port: int) -> bool:
    """Whether the team has named this very host, which may then be a private one."""
    return _canonical(host) in _hosts_at(rules, port)


def covers(rules: Sequence[str], host: str, port: int) -> bool:
    """Whether it may be reached if its address is public."""
    domains = tuple(listed[1:] for listed in _hosts_at(rules, port) if listed.startswith("*."))
    return PUBLIC in rules or _canonical(host).endswith(domains)


def _hosts_at(rules: Sequence[str], port: int) -> set[str]:
    found = (_HOST.fullmatch(rule) for rule in rules if rule != PUBLIC)
    return {_canonical(each["host"]) for each in found if each and int(each["port"] or port) == port}


def _canonical(host: str) -> str:
    with suppress(ValueError):
        return str(ipaddress.ip_address(host.strip("[]")))
    return host.lower().removesuffix(".")
