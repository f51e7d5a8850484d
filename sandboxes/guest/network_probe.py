"""Prints whether a pod can reach its cluster's API service, which its NetworkPolicy forbids."""

import os
import socket
import time

_SETTLING_SECONDS = 5  # Some network plugins apply a policy a moment after the pod has started.
_FAILURES_IN_A_ROW = 3  # A single failure may only mean that the pod's network is still coming up.


def _can_connect() -> bool:
    service = (os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"]))
    try:
        socket.create_connection(service, timeout=1.2).close()
    except OSError:
        return False
    return True


def _probe() -> str:
    deadline = time.monotonic() + _SETTLING_SECONDS
    failures = 0
    while True:
        failures = 0 if _can_connect() else failures + 1
        if failures == _FAILURES_IN_A_ROW:
            return "blocked"
        if not failures and time.monotonic() > deadline:
            return "reached"
        time.sleep(0.5)


if __name__ == "__main__":
    print(_probe())
