"""Runs a command on this program's own stdin and stdout, and kills it with its children once stdin is closed.

Without a terminal, sshd leaves a command running when its channel closes. The first line of stdin has the command and
its variables, which would otherwise show in `ps`.
"""

import json
import os
import select
import signal
import subprocess
import sys
import threading
from contextlib import suppress


def main() -> None:
    with open(0, "rb", buffering=0, closefd=False) as stdin:  # A buffer would swallow the command's own input.
        command, variables = json.loads(stdin.readline())
    print(flush=True)  # The account's start-up files may have left a line open.
    child = subprocess.Popen(["bash", "-c", command], env=variables, start_new_session=True)
    threading.Thread(target=_kill_at_hang_up, args=(child.pid,), daemon=True).start()
    status = child.wait()
    _kill(child.pid)
    sys.exit(status)


def _kill_at_hang_up(group: int) -> None:
    watch = select.poll()
    watch.register(0, select.POLLHUP | select.POLLRDHUP)
    watch.poll()
    _kill(group)


def _kill(group: int) -> None:
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    main()
