"""A running `shellhand` command, and what it has printed."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path

from tests.support import until

SHELLHAND = Path(sys.executable).with_name("shellhand")


class Program:
    def __init__(self, process, stdout_pipe, stderr_pipe):
        self.process = process
        self.stdout = ""
        self.stderr = ""
        self._readers = asyncio.gather(self._read("stdout", stdout_pipe), self._read("stderr", stderr_pipe))

    @classmethod
    async def start(cls, spawn, stdin=b""):
        """`spawn` takes the descriptors of the three standard streams, and returns the process."""
        pipes = [os.pipe() for _ in range(3)]
        (stdin_reader, stdin_writer), (stdout_reader, stdout_writer), (stderr_reader, stderr_writer) = pipes
        streams = [stdin_reader, stdout_writer, stderr_writer]
        os.write(stdin_writer, stdin)
        os.close(stdin_writer)
        process = await spawn(streams)
        for descriptor in streams:
            os.close(descriptor)
        return cls(process, stdout_reader, stderr_reader)

    async def _read(self, name, pipe):
        reader = asyncio.StreamReader()
        protocol = asyncio.StreamReaderProtocol(reader)
        await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, os.fdopen(pipe, "rb"))
        while line := await reader.readline():
            setattr(self, name, getattr(self, name) + line.decode())

    async def ended(self, may_have_failed=False):
        await self._readers
        self.status = await self.process.wait()
        if may_have_failed:
            self.stderr = ""
        assert "Traceback" not in self.stderr, self.stderr
        return self

    async def ready(self):
        await until(lambda: "ready" in self.stderr or self.process.returncode is not None)
        assert self.process.returncode is None, self.stderr
        return self

    async def kill(self):
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.ended()
