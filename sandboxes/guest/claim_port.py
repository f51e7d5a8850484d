"""Finds a port of a team host's loopback for one channel's proxy, and gives the same one each time.

Its arguments are a tag for the channel and the first port to try. A link in /tmp marks a port as that channel's.
"""

from __future__ import annotations

import os
import socket
import sys
from contextlib import suppress

_MAX_TRIES = 200


def main() -> None:
    tag, first = sys.argv[1], int(sys.argv[2])
    for port in range(first, first + _MAX_TRIES):
        claim = f"/tmp/.shellhand-port-{port}"
        with suppress(OSError):
            if not os.path.lexists(claim):
                socket.create_server(("127.0.0.1", port)).close()
                os.symlink(tag, claim)
        with suppress(OSError):
            if os.readlink(claim) == tag:
                print(f"\nshellhand-port {port}")
                return


if __name__ == "__main__":
    main()
