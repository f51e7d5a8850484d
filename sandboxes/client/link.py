"""Carries calls over one SSH connection, to the remote program that runs at its far end."""

import asyncio
import itertools
import time
from collections.abc import Sequence
from typing import Self

import asyncssh

from core.errors import SandboxError
from sandboxes.client import bootstrap
from sandboxes.remote import wire

_MAX_ANSWER_BYTES = 2**26
_COMMAND_NOT_FOUND = 127


class LinkLostError(Exception):
    """The link has broken. Whether the request arrived is not known."""


class Link:
    def __init__(
        self,
        connection: asyncssh.SSHClientConnection,
        process: asyncssh.SSHClientProcess[bytes],
        greeting: wire.Greeting,
    ) -> None:
        self._connection = connection
        self._process = process
        self.instance_id = greeting.instance_id  # This changes only when the sandbox is reset.
        self.boot_id = f"{greeting.instance_id}/{greeting.start_id}"  # This also changes when it is restarted.
        self._call_ids = itertools.count()
        self._pending: dict[int, asyncio.Future[wire.Answer]] = {}
        self._reader = asyncio.create_task(self._read_answers())
        self._has_viewer = False
        self._used_at = time.monotonic()

    @classmethod
    async def start(
        cls, connection: asyncssh.SSHClientConnection, host: str, channel: str, variables: dict[str, str]
    ) -> Self:
        """Starts the remote program. The link owns the connection from here on, and closes it if the start fails."""
        try:
            process = await connection.create_process(bootstrap.COMMAND, encoding=None)
            process.stdin.write(bootstrap.stdin_lines(channel, variables))
            greeting = await _read_greeting(process, host)
        except BaseException:
            connection.abort()
            raise
        return cls(connection, process, greeting)

    @property
    def is_open(self) -> bool:
        return not self._reader.done() and not self._connection.is_closed()

    async def call(self, operation: str, request: object) -> wire.Answer:
        if not self.is_open:
            raise LinkLostError
        call = wire.Call(next(self._call_ids), operation, request)
        self._pending[call.id] = asyncio.get_running_loop().create_future()
        try:
            self._process.stdin.write(wire.to_line(call).encode())
            return await self._pending[call.id]
        except OSError as error:
            raise LinkLostError from error
        finally:
            del self._pending[call.id]
            self._used_at = time.monotonic()

    def close_when_unused(self, seconds: float) -> None:
        """Closes the link once it has carried no call for this long, unless a person has attached through it."""
        if not self.is_open or self._has_viewer:
            return
        seconds_left = seconds if self._pending else self._used_at + seconds - time.monotonic()
        if seconds_left > 0:
            asyncio.get_running_loop().call_later(seconds_left, self.close_when_unused, seconds)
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
        """Reads a whole line, which asyncssh hands over in parts if it is long."""
        line = b""
        while not line.endswith(b"\n"):
            part = await self._process.stdout.readline()
            if not part:
                break
            line += part
            if len(line) > _MAX_ANSWER_BYTES:
                raise ValueError("the answer does not end")
        return line

    async def _read_answers(self) -> None:
        try:
            while line := await self._read_line():
                answer = wire.from_line(wire.Answer, line)
                future = self._pending.get(answer.id)
                if future and not future.done():
                    future.set_result(answer)
        except (OSError, asyncssh.Error, ValueError):
            pass  # A broken connection and a garbled line have the same cure, which is a new link.
        finally:
            self._connection.abort()
            for future in self._pending.values():
                if not future.done():
                    future.set_exception(LinkLostError())


async def _read_greeting(process: asyncssh.SSHClientProcess[bytes], host: str) -> wire.Greeting:
    prefix = wire.GREETING_PREFIX.encode()
    while line := await process.stdout.readline():
        if line.startswith(prefix):
            greeting = wire.from_line(wire.Greeting, line.removeprefix(prefix))
            if greeting.missing:
                raise _missing_programs_error(host, greeting.missing)
            return greeting
    stderr = (await process.stderr.read()).decode(errors="replace").strip()
    await process.wait_closed()
    if process.exit_status == _COMMAND_NOT_FOUND or ("python3" in stderr and "not found" in stderr.lower()):
        raise _missing_programs_error(host, ["python3"])
    if not stderr:
        raise LinkLostError("the connection closed")
    last_line = stderr.splitlines()[-1]
    raise SandboxError(f"shellhand could not start on {host}: {last_line[:300]}")


def _missing_programs_error(host: str, missing: Sequence[str]) -> SandboxError:
    return SandboxError(
        f"{host} lacks {' and '.join(missing)}. A sandbox needs Linux with bash, python3 and tmux "
        "(on Debian or Ubuntu: sudo apt-get install python3 tmux)."
    )
