"""Process 1 of a local sandbox: starts an sshd for each connection, and relays traffic to the bot's proxy."""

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


def main(ssh: socket.socket, warden: threading.Thread) -> None:
    ssh.set_inheritable(False)
    ctypes.CDLL(None).prctl(15, b"init", 0, 0, 0)  # PR_SET_NAME
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The kernel shields process 1 only from unhandled signals.
    with open("/proc/self/oom_score_adj", "w") as score:  # If the host runs out of memory, the bot goes last.
        score.write("500")
    os.mkdir("/run/sshd")
    os.mkdir("/run/lock")
    proxy = socket.create_server(("127.0.0.1", 3128))
    print("ready", flush=True)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)

    warden.start()
    while os.stat(_EGRESS).st_nlink and warden.is_alive():  # Deleting its folder on the host ends the sandbox.
        for listener in select.select([ssh, proxy], [], [], 0.25)[0]:
            with suppress(OSError), listener.accept()[0] as client:
                if listener is ssh:
                    _start_sshd(client)
                elif os.fork() == 0:
                    try:
                        _relay(client)
                    finally:
                        os._exit(0)


def _start_sshd(client: socket.socket) -> None:
    streams = [(os.POSIX_SPAWN_DUP2, client.fileno(), stream) for stream in (0, 1)]
    defaults = [signal.SIGCHLD, signal.SIGPIPE, signal.SIGXFSZ]
    os.posix_spawn(_SSHD[0], _SSHD, {}, file_actions=streams, setsid=True, setsigdef=defaults)


def _relay(client: socket.socket) -> None:
    # Each bot process that uses this sandbox has a socket there. Any that answers will do.
    proxy = socket.socket(socket.AF_UNIX)
    if not any(proxy.connect_ex(f"{_EGRESS}/{name}") == 0 for name in os.listdir(_EGRESS)):
        client.sendall(b"HTTP/1.1 503 shellhand is not running, so there is no network\r\n\r\n")
        return
    peers = {client: proxy, proxy: client}
    while proxy in peers:
        for source in select.select(list(peers), [], [])[0]:
            if data := source.recv(2**16):
                peers[source].sendall(data)
            else:
                peers.pop(source).shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    sys.path.insert(0, os.path.dirname(__file__))
    watch = __import__("warden").Warden(**json.loads(sys.argv[2])).watch
    main(socket.socket(fileno=int(sys.argv[1])), threading.Thread(target=watch, daemon=True))
