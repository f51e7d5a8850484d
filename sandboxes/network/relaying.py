"""Copies bytes between two connections."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress

import asyncssh

Reader = asyncio.StreamReader | asyncssh.SSHReader[bytes]
Writer = asyncio.StreamWriter | asyncssh.SSHWriter[bytes]

CHUNK_BYTES = 2**16


async def relay(upload: Coroutine[None, None, None], download: Awaitable[None]) -> None:
    """Runs both directions until the far end has no more."""
    uploading = asyncio.create_task(upload)
    try:
        await download
    finally:
        uploading.cancel()


async def copy(reader: Reader, writer: Writer, select: Callable[[bytes], bytes] = bytes) -> None:
    with suppress(OSError, asyncssh.Error):
        while data := await reader.read(CHUNK_BYTES):
            writer.write(select(data))
            await writer.drain()
        if writer.can_write_eof():
            writer.write_eof()
        else:  # TLS can't close one direction alone.
            writer.close()
