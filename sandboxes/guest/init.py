"""Process 1 of a local sandbox. It starts an sshd for each connection, and relays traffic to the bot's proxy.

Its arguments are the descriptor of the socket that the bot connects to, and the watchdog's limits as JSON.
"""

from __future__ import annotations

import ctypes
import json
import os
import select
import signal
import socket
import sys
import threading
from contextlib import suppress

_EGRESS = "/run/egress"
_SSHD = ["/usr/sbin/sshd", "-i", "-e", "-f", "/run/shellhand/sshd_config"]
# sshd would end if it could not chroot, which Ubuntu forbids. The first image lacks this library, and does without.
_SSHD_VARIABLES = {"LD_PRELOAD": "/usr/lib/shellhand/no_chroot.so"}
_PROXY_ADDRESS = ("127.0.0.1", 3128)
_PR_SET_NAME = 15
_TICK_SECONDS = 0.25
_PATIENCE_SECONDS = (0.5, 2, 8)  # In each round, every process of the bot gets this long to answer.


def main() -> None:
    ssh_listener = socket.socket(fileno=int(sys.argv[1]))
    ssh_listener.set_inheritable(False)
    watchdog = _watchdog_thread(json.loads(sys.argv[2]))
    _become_init()
    proxy_listener = socket.create_server(_PROXY_ADDRESS)
    _announce_ready()

    watchdog.start()
    while _egress_folder_exists() and watchdog.is_alive():
        readable, _, _ = select.select([ssh_listener, proxy_listener], [], [], _TICK_SECONDS)
        for listener in readable:
            with suppress(OSError), listener.accept()[0] as client:
                if listener is ssh_listener:
                    _start_sshd(client)
                else:
                    _start_relay(client)


def _watchdog_thread(limits: dict[str, int]) -> threading.Thread:
    sys.path.insert(0, os.path.dirname(__file__))  # watchdog.py is beside this script, where `python -I` won't look.
    watchdog = __import__("watchdog").Watchdog(**limits)
    return threading.Thread(target=watchdog.watch, daemon=True)


def _become_init() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_NAME, b"init", 0, 0, 0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps orphans.
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The kernel shields process 1 only from unhandled signals.
    with open("/proc/self/oom_score_adj", "w") as score:  # If the host runs out of memory, the bot is killed last.
        score.write("500")
    os.mkdir("/run/sshd")
    os.mkdir("/run/lock")
    with suppress(OSError):  # It is there already, or the image has no place for it.
        os.symlink("/run/shellhand/profile.sh", "/etc/profile.d/shellhand.sh")


def _announce_ready() -> None:
    """Tells the bot that it may connect, and lets go of the bot's pipe."""
    print("ready", flush=True)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def _egress_folder_exists() -> bool:
    """The bot stops the sandbox by deleting this folder on the host."""
    return os.stat(_EGRESS).st_nlink > 0


def _start_sshd(client: socket.socket) -> None:
    streams = [(os.POSIX_SPAWN_DUP2, client.fileno(), stream) for stream in (0, 1)]
    ignored_here = [signal.SIGCHLD, signal.SIGPIPE, signal.SIGXFSZ]
    os.posix_spawn(_SSHD[0], _SSHD, _SSHD_VARIABLES, file_actions=streams, setsid=True, setsigdef=ignored_here)


def _start_relay(client: socket.socket) -> None:
    if os.fork() == 0:
        try:
            _relay(client)
        finally:
            os._exit(0)


def _relay(client: socket.socket) -> None:
    proxy = _connect_to_proxy(client_port=client.getpeername()[1])
    if not proxy:
        client.sendall(b"HTTP/1.1 503 shellhand is not running, so there is no network\r\n\r\n")
        return
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Otherwise a reply's body waits for its head's ACK.
    destinations = {client: proxy, proxy: client}
    while proxy in destinations:
        readable, _, _ = select.select(list(destinations), [], [])
        for source in readable:
            if data := source.recv(2**16):
                destinations[source].sendall(data)
            else:
                destinations.pop(source).shutdown(socket.SHUT_WR)


def _connect_to_proxy(client_port: int) -> socket.socket | None:
    """Each bot process that serves this sandbox has a socket in the egress folder. Any that answers will do."""
    proxy = socket.socket(socket.AF_UNIX)
    proxy.bind(f"\0client {client_port} {os.getpid()}")  # By this name, the bot finds the program that is calling.
    for seconds in _PATIENCE_SECONDS:
        paths = _sockets_newest_first()
        for path in paths:
            if (len(paths) == 1 or _answers(path, seconds)) and proxy.connect_ex(path) == 0:
                return proxy
    return None


def _sockets_newest_first() -> list[str]:
    used_at = {}
    for entry in os.scandir(_EGRESS):
        with suppress(FileNotFoundError):
            used_at[entry.path] = entry.stat().st_mtime
    return sorted(used_at, key=used_at.__getitem__, reverse=True)


def _answers(path: str, seconds: float) -> bool:
    """The kernel takes a connection even for a frozen process, but only a live one hangs up on an empty request."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(seconds)
        probe.connect(path)
        probe.shutdown(socket.SHUT_WR)
        return not probe.recv(1)
    return False


if __name__ == "__main__":
    main()
