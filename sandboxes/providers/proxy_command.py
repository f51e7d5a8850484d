"""Runs the ProxyCommand of ~/.ssh/config as ssh does. asyncssh uses no shell, and takes its stderr for data."""

import asyncio
import os
import signal
import socket
import tempfile
from contextlib import suppress
from typing import IO, Self

_MAX_COMPLAINT_BYTES = 2000


class ProxyCommand:
    def __init__(self, process: asyncio.subprocess.Process, stream: socket.socket, stderr: IO[bytes]) -> None:
        self._process = process
        self.stream = stream
        self._stderr = stderr

    @classmethod
    async def start(cls, command: str) -> Self:
        ours, theirs = socket.socketpair()
        stderr = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            process = await asyncio.create_subprocess_shell(
                command, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=stderr, start_new_session=True
            )
        return cls(process, ours, stderr)

    def complaint(self) -> str:
        """Returns the last line that it wrote to stderr."""
        lines = os.pread(self._stderr.fileno(), _MAX_COMPLAINT_BYTES, 0).decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else ""

    def close(self) -> None:
        self._stderr.close()
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGHUP)

    async def wait_closed(self) -> None:
        await self._process.wait()
