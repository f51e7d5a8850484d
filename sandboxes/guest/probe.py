"""Says whether a pod can reach its cluster's API service, which its NetworkPolicy forbids."""

import os
import socket
import time

_SETTLING_SECONDS = 5  # Some network plugins apply a policy a moment after the pod has started.

if __name__ == "__main__":
    service = (os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"]))
    deadline = time.monotonic() + _SETTLING_SECONDS
    try:
        while time.monotonic() < deadline:
            socket.create_connection(service, timeout=2).close()
            time.sleep(0.5)
    except OSError:
        print("blocked")
    else:
        print("reached")
