"""Unix sockets at paths of any length."""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def listen(path: Path) -> socket.socket:
    """Listens at the path, in place of any socket that was left there."""
    path.unlink(missing_ok=True)
    sock = socket.socket(socket.AF_UNIX)
    with _short_address(path) as address:
        sock.bind(address)
    sock.listen()
    return sock


def connect(path: Path) -> socket.socket | None:
    """Returns None if nothing listens at the path."""
    with _short_address(path) as address:
        sock = socket.socket(socket.AF_UNIX)
        if sock.connect_ex(address) == 0:
            return sock
    sock.close()
    return None


def is_listening(path: Path) -> bool:
    """Never waits, not even for a process that has frozen with its queue of connections full."""
    try:
        with _short_address(path) as address, socket.socket(socket.AF_UNIX) as sock:
            sock.setblocking(False)
            return sock.connect_ex(address) in (0, errno.EAGAIN)
    except FileNotFoundError:  # Its folder is gone.
        return False


@contextmanager
def _short_address(path: Path) -> Iterator[str]:
    """Yields another name for the path, since a socket's address may be only 107 bytes long."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
