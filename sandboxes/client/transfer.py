"""Moves files of any size over a connection, a chunk at a time."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import IO

from core.errors import SandboxError
from sandboxes.client.connection import Connection
from sandboxes.remote import messages, operations
from sandboxes.remote.archive_messages import ArchiveReport, ArchiveRequest
from sandboxes.remote.state import OWN_STATE

_CHUNK_BYTES = 2**19  # This is small enough for a stop to get through between two chunks.
_ARCHIVE_SECONDS = 3600


class Transfer:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def read(self, path: str) -> AsyncIterator[bytes]:
        await self._connection.follow_settings()
        request = messages.ReadChunkRequest(path, offset=0, size=_CHUNK_BYTES)
        while chunk := await self._connection.call(operations.READ_CHUNK, request):
            yield chunk
            request = request._replace(offset=request.offset + len(chunk))

    async def write(self, path: str, source: IO[bytes]) -> str:
        """Returns the file's absolute path."""
        await self._connection.follow_settings()
        request = messages.WriteChunkRequest(path, 0, source.read(_CHUNK_BYTES))  # An empty file takes one empty chunk.
        while True:
            whole_path = await self._connection.call(operations.WRITE_CHUNK, request)
            request = messages.WriteChunkRequest(path, request.offset + len(request.data), source.read(_CHUNK_BYTES))
            if not request.data:
                return whole_path

    async def export_home(self, target: IO[bytes]) -> ArchiveReport:
        async with self._place_for_archive() as path:
            report = await self._connection.call(operations.PACK, ArchiveRequest(path), seconds=_ARCHIVE_SECONDS)
            if not report.problem:
                async for chunk in self.read(path):
                    target.write(chunk)
            return report

    async def import_home(self, source: IO[bytes], overwrites: bool) -> ArchiveReport:
        async with self._place_for_archive() as path:
            await self.write(path, source)
            request = ArchiveRequest(path, overwrites)
            return await self._connection.call(operations.UNPACK, request, seconds=_ARCHIVE_SECONDS)

    @asynccontextmanager
    async def _place_for_archive(self) -> AsyncIterator[str]:
        path = f"~/{OWN_STATE}/archives/{secrets.token_hex(8)}"
        try:
            yield path
        finally:
            with suppress(SandboxError):  # The error that matters is the one that is on its way.
                await self._connection.call(operations.DISCARD_ARCHIVE, ArchiveRequest(path))
