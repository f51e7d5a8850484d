"""Small things that many tests need."""

import asyncio
import inspect
import os
import secrets
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

ROOT = Path(__file__).parent.parent


def shared_variables():
    """Tests share the user's image and model, and nothing else of theirs."""
    variables = {"SHELLHAND_CACHE": str(platformdirs.user_cache_path("shellhand"))}
    names = ("SHELLHAND_CACHE", "SHELLHAND_DEBIAN_MIRROR")
    return variables | {name: os.environ[name] for name in names if os.environ.get(name)}


# `tests.prepare` fetches these.
GAME_PACKAGES = Path(shared_variables()["SHELLHAND_CACHE"], "test-packages")
POSTGRES_PACKAGES = Path(shared_variables()["SHELLHAND_CACHE"], "test-packages-postgresql")
PSQL_PACKAGES = Path(shared_variables()["SHELLHAND_CACHE"], "test-packages-psql")
SHELL_PACKAGES = Path(shared_variables()["SHELLHAND_CACHE"], "test-packages-shell")
SYSTEMD_PACKAGES = Path(shared_variables()["SHELLHAND_CACHE"], "test-packages-systemd")


async def until(condition, seconds=90, every=0.01):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, f"never became true: {inspect.getsource(condition).strip()}"
        await asyncio.sleep(every)


def free_port():
    """Returns a port below the kernel's own range, in which another test's socket could take it before it is used."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", 12_000 + secrets.randbelow(18_000))) as listener:
            return listener.getsockname()[1]


class Sleep:
    """A `sleep` command that can be told from all others in this machine's own process table."""

    def __init__(self):
        self.seconds = f"600.{secrets.randbelow(10**9):09d}"

    def __str__(self):
        return f"sleep {self.seconds}"

    @property
    def pids(self):
        wanted = f"sleep\0{self.seconds}\0".encode()
        found = []
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError), open(f"/proc/{name}/cmdline", "rb", buffering=0) as command_line:
                if command_line.read(len(wanted) + 1) == wanted:
                    found.append(int(name))
        return found

    @property
    def count(self):
        return len(self.pids)

    async def started(self, count=1):
        await until(lambda: self.count >= count, every=0.025)

    async def end(self):
        await self.started()
        os.kill(self.pids[0], signal.SIGTERM)


def evasions(sleep):
    """Returns a command that tries five ways to outlive a careless stop, and then waits."""
    return (
        f"setsid {sleep} & nohup {sleep} >/dev/null 2>&1 & ( ( {sleep} & ) & ); "
        f"(trap '' TERM INT HUP; {sleep}) & (env -i setsid {sleep} &); {sleep}"
    )
