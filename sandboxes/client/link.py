"""Carries calls over one SSH connection, to the remote program that runs at its far end."""

import asyncio
import itertools
import posixpath
import shlex
import time
from collections.abc import Callable
from typing import Self, TypeVar

import asyncssh

from sandboxes.client.bootstrap import Bootstrap
from sandboxes.remote import wire

_MAX_ANSWER_BYTES = 2**26
_ANSWER_START = b'{"id": '

_Stream = TypeVar("_Stream", bound=asyncssh.SSHClientProcess[bytes] | asyncssh.SSHWriter[bytes])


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
        self._streams: set[asyncssh.SSHClientProcess[bytes] | asyncssh.SSHWriter[bytes]] = set()
        self._used_at = time.monotonic()

    @classmethod
    async def start(cls, connection: asyncssh.SSHClientConnection, bootstrap: Bootstrap) -> Self:
        """Starts the remote program. The link owns the connection from here on, and closes it if the start fails."""
        try:
            process, greeting = await bootstrap.start(connection)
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

    def close_when_unused(self, linger_seconds: Callable[[], float | None]) -> None:
        """Closes the link once it has carried no call for that long, and has no stream open."""
        seconds = linger_seconds()
        if not seconds or not self.is_open:
            return
        self._forget_closed_streams()
        seconds_left = seconds if self._pending or self._streams else self._used_at + seconds - time.monotonic()
        if seconds_left > 0:
            asyncio.get_running_loop().call_later(seconds_left, self.close_when_unused, linger_seconds)
        else:
            self._connection.abort()

    async def start_process(self, command: str) -> asyncssh.SSHClientProcess[bytes]:
        return self._kept(await self._connection.create_process(command, encoding=None))

    async def start_program(self, bootstrap: Bootstrap) -> asyncssh.SSHClientProcess[bytes]:
        process, _ = await bootstrap.start(self._connection)
        return self._kept(process)

    async def open_port(self, host: str, port: int) -> tuple[asyncssh.SSHReader[bytes], asyncssh.SSHWriter[bytes]]:
        reader, writer = await self._connection.open_connection(host, port)
        return reader, self._kept(writer)

    async def attach_to_tmux(
        self, socket: str, size: tuple[int, int], read_only: bool
    ) -> asyncssh.SSHClientProcess[bytes]:
        folder, name = posixpath.split(socket)  # The whole path might be too long for a socket.
        script = f"cd {shlex.quote(folder)} && exec tmux -u -S {shlex.quote(name)} attach"
        if read_only:
            script += " -r"
        command = f"sh -c {shlex.quote(script)}"
        view = await self._connection.create_process(
            command, request_pty="force", term_type="xterm-256color", term_size=size, encoding=None
        )
        return self._kept(view)

    async def close(self) -> None:
        self._connection.abort()
        await asyncio.wait([self._reader])

    def _kept(self, stream: _Stream) -> _Stream:
        self._forget_closed_streams()
        self._streams.add(stream)
        self._used_at = time.monotonic()
        return stream

    def _forget_closed_streams(self) -> None:
        self._streams = {stream for stream in self._streams if not stream.is_closing()}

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
                if not line.startswith(_ANSWER_START):  # A job that a start-up file left behind may print at any time.
                    continue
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
