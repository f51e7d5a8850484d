"""One SSH connection with the remote program running at its far end."""

import asyncio
import itertools
import json
import time
from functools import cache
from importlib.resources import files
from typing import Any, Self

import asyncssh

from core.errors import SandboxError

# Any login shell can parse this. The program then arrives on stdin, and is never written to the host.
_START = "python3 -I -S -c 'import sys; exec(eval(sys.stdin.buffer.readline()))'"

_LONGEST_REPLY = 2**26

_LOADER = """
import importlib.util, sys
if sys.version_info < (3, 8):
    sys.exit("its python3 is older than 3.8. Install a newer one there")
class Loader:
    def find_spec(self, name, path, target=None):
        if name in SOURCES:
            return importlib.util.spec_from_loader(name, self, is_package="." not in name)
    def create_module(self, spec):
        pass
    def exec_module(self, module):
        exec(compile(SOURCES[module.__name__], module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Loader())
importlib.import_module("remote.server").serve(CHANNEL, VARIABLES)
"""


class LinkLostError(Exception):
    """Whether the request arrived is not known."""


class Link:
    def __init__(self, connection: asyncssh.SSHClientConnection, process: asyncssh.SSHClientProcess[bytes], life: str):
        self._connection, self._process = connection, process
        self.life = life  # Changes when the sandbox is reset or restarted.
        self.instance = life.partition("/")[0]  # Changes only when it is reset.
        self._ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._reader = asyncio.create_task(self._read_replies())
        self._has_viewer, self._used_at = False, time.monotonic()

    @classmethod
    async def start(
        cls, connection: asyncssh.SSHClientConnection, host: str, channel: str, variables: dict[str, str]
    ) -> Self:
        """Takes over the connection."""
        try:
            process = await connection.create_process(_START, encoding=None)
            program = f"SOURCES = {_sources()!a}\nCHANNEL = {channel!a}\nVARIABLES = {variables!a}\n{_LOADER}"
            process.stdin.write(f"{program!a}\n".encode())
            life = await _await_greeting(process, host)
        except BaseException:
            connection.abort()
            raise
        return cls(connection, process, life)

    @property
    def is_open(self) -> bool:
        return not self._reader.done() and not self._connection.is_closed()

    async def call(self, operation: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Returns the reply, which has a `result` or an `error`."""
        if not self.is_open:
            raise LinkLostError
        number = next(self._ids)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            request = {"id": number, "operation": operation, "arguments": arguments}
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            return await self._waiting[number]
        except OSError as error:
            raise LinkLostError from error
        finally:
            del self._waiting[number]
            self._used_at = time.monotonic()

    def close_when_unused(self, seconds: float) -> None:
        if not self.is_open or self._has_viewer:
            return
        left = seconds if self._waiting else self._used_at + seconds - time.monotonic()
        if left > 0:
            asyncio.get_running_loop().call_later(left, self.close_when_unused, seconds)
        else:
            self._connection.abort()

    async def open_pty(self, command: str, size: tuple[int, int]) -> asyncssh.SSHClientProcess[bytes]:
        self._has_viewer = True
        return await self._connection.create_process(
            command, request_pty="force", term_type="xterm-256color", term_size=size, encoding=None
        )

    async def close(self) -> None:
        self._connection.abort()
        await asyncio.wait([self._reader])

    async def _read_line(self) -> bytes:
        """asyncssh hands over a long one in parts."""
        line = b""
        while not line.endswith(b"\n") and (part := await self._process.stdout.readline()):
            line += part
            if len(line) > _LONGEST_REPLY:
                raise ValueError("the reply does not end")
        return line

    async def _read_replies(self) -> None:
        try:
            while line := await self._read_line():
                reply = json.loads(line)
                waiting = self._waiting.get(reply["id"])
                if waiting and not waiting.done():
                    waiting.set_result(reply)
        except (OSError, asyncssh.Error, ValueError, LookupError, TypeError):
            pass  # A broken connection and a garbled line have one cure: a new link.
        finally:
            self._connection.abort()
            for waiting in self._waiting.values():
                if not waiting.done():
                    waiting.set_exception(LinkLostError())


async def _await_greeting(process: asyncssh.SSHClientProcess[bytes], host: str) -> str:
    while line := await process.stdout.readline():
        if line.startswith(b'{"shellhand"'):
            greeting = json.loads(line)["shellhand"]
            if greeting["missing"]:
                raise _lacks(host, greeting["missing"])
            return str(greeting["life"])
    complaint = (await process.stderr.read()).decode(errors="replace").strip()
    await process.wait_closed()
    if process.exit_status == 127 or ("python3" in complaint and "not found" in complaint.lower()):
        raise _lacks(host, ["python3"])
    if not complaint:
        raise LinkLostError("the connection closed")
    raise SandboxError(f"shellhand could not start on {host}: {complaint.splitlines()[-1][:300]}")


def _lacks(host: str, missing: list[str]) -> SandboxError:
    return SandboxError(
        f"{host} lacks {' and '.join(missing)}. A sandbox needs Linux with bash, python3 and tmux "
        "(on Debian or Ubuntu: sudo apt-get install python3 tmux)."
    )


@cache
def _sources() -> dict[str, str]:
    return {
        f"remote.{file.name[:-3]}".removesuffix(".__init__"): file.read_text("utf-8")
        for file in files("sandboxes.remote").iterdir()
        if file.name.endswith(".py")
    }
