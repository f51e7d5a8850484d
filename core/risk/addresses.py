"""Tells whether a request goes only to `localhost`, and to which ports. The gate knows whose ports those are."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from core.risk.arguments import Arguments
from core.risk.verdict import Ports
from core.risk.words import Word

_LOCAL_ADDRESS = re.compile(
    r"""(?:(?P<scheme>https?)://)? (?:localhost|127(?:\.\d{1,3}){3}|0\.0\.0\.0|\[::1\])
        (?::(?P<port>[0-9]{1,5}|\$\w+|\$\{\w+\}))? (?:[/?].*)?""",
    re.VERBOSE,
)
_SOCKET_PATH = re.compile(r"/dev/(?:tcp|udp)/([^/]+)/([^/]+)")
_HTTP_METHOD = re.compile(r"get|head|options|post|put|patch|delete", re.IGNORECASE)
# With one of its options here, a program may connect to another place than its operands name.
_REROUTING_OPTIONS = {
    "curl": "-x --proxy --preproxy --socks4 --socks4a --socks5 --socks5-hostname --resolve --connect-to --unix-socket "
    "--abstract-unix-socket --url -K --config",
    "wget": "-i --input-file -e --execute --config",
    **dict.fromkeys(("http", "https", "xh"), "--proxy --resolve --unix-socket"),
    **dict.fromkeys(("nc", "ncat", "netcat"), "-l --listen -e --exec -c --sh-exec -x --proxy -U"),
}


def local_ports(addresses: Iterable[str]) -> Ports:
    """Returns nothing unless every address is local."""
    ports: list[int | None] = []
    for address in addresses:
        found = _LOCAL_ADDRESS.fullmatch(address)
        if not found:
            return ()
        port = found["port"] or ("443" if found["scheme"] == "https" else "80")
        ports.append(int(port) if port.isdigit() else None)
    return tuple(ports)


class Addresses:
    """Finds the addresses in shell commands, where a variable's text is only its likeliest value."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._values = defaultdict(set, {name: {value} for name, value in variables.items()})
        self._trusts_variables = True

    def note_assignment(self, name: str, value: Word) -> None:
        values = self._values[name]
        values.add(value.text)
        if len(values) > 1 and ("localhost" in value.text or local_ports([value.text])):
            self._trusts_variables = False

    def ports_of_program(self, name: str, arguments: Arguments) -> Ports:
        if name not in _REROUTING_OPTIONS or arguments.has(*_REROUTING_OPTIONS[name].split()):
            return ()
        if not self._trusts_variables and any(operand.varies for operand in arguments.operands):
            return ()
        operands = [operand.text for operand in arguments.operands]
        if name in ("curl", "wget"):
            return local_ports(operands)
        if name in ("nc", "ncat", "netcat"):
            return local_ports([":".join(operands)])
        # HTTPie takes a method, an address and then data. Its `:5000` is short for `localhost:5000`.
        others = [re.sub("^:", "localhost:", operand) for operand in operands if not _HTTP_METHOD.fullmatch(operand)]
        return local_ports(others[:1])


def ports_of_socket(path: Word) -> Ports:
    """Bash opens a connection for a path such as /dev/tcp/localhost/5000."""
    found = _SOCKET_PATH.fullmatch(path.text)
    return local_ports([f"{found[1]}:{found[2]}"]) if found and path.is_certain else ()
