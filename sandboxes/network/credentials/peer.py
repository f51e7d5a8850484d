"""One end of an HTTP/1.1 conversation, with or without TLS."""

import asyncio
import ssl
from contextlib import suppress
from typing import Any

import anyio
import asyncssh
import h11
from anyio.abc import ByteStream
from anyio.streams.tls import TLSStream

from sandboxes.network.relaying import CHUNK_BYTES, Reader, Writer

BROKEN = (OSError, asyncssh.Error, anyio.BrokenResourceError, anyio.EndOfStream, h11.ProtocolError)
_HANDSHAKE_SECONDS = 30
_GOODBYE_SECONDS = 1
_MAX_UNREAD_BYTES = 2**17


class Wire(ByteStream):
    """Lets anyio's TLS run over an SSH channel, for which asyncio has none."""

    def __init__(self, reader: Reader, writer: Writer, already_read: bytes = b"") -> None:
        self._reader = reader
        self._writer = writer
        self._already_read = already_read

    async def receive(self, max_bytes: int = CHUNK_BYTES) -> bytes:
        data = self._already_read or await self._reader.read(max_bytes)
        self._already_read = b""
        if not data:
            raise anyio.EndOfStream
        return data

    async def send(self, item: bytes) -> None:
        self._writer.write(item)
        await self._writer.drain()

    async def send_eof(self) -> None:
        self._writer.write_eof()

    async def aclose(self) -> None:
        self.close()

    def close(self) -> None:
        self._writer.close()


class Peer:
    def __init__(self, wire: Wire, our_role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self._wire = wire
        self._stream: ByteStream = wire
        self.http = h11.Connection(our_role, max_incomplete_event_size=_MAX_UNREAD_BYTES)

    async def start_tls(self, context: ssl.SSLContext, server_name: str | None = None) -> None:
        """With a server's name this end is the client."""
        async with asyncio.timeout(_HANDSHAKE_SECONDS):
            self._stream = await TLSStream.wrap(
                self._wire, hostname=server_name, ssl_context=context, standard_compatible=False
            )

    async def receive(self) -> Any:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self._read())
        return event

    async def send(self, *events: Any) -> None:
        if data := b"".join(self.http.send(event) or b"" for event in events):
            await self._stream.send(data)

    async def until_gone(self) -> None:
        """Returns once the other end has hung up. What it sends meanwhile is kept for its next request."""
        with suppress(*BROKEN):
            while len(self.http.trailing_data[0]) < _MAX_UNREAD_BYTES and (data := await self._read()):
                self.http.receive_data(data)

    def start_next_request(self) -> bool:
        """Returns False if the connection can't carry another."""
        is_done = self.http.our_state is h11.DONE and self.http.their_state is h11.DONE
        if is_done:
            self.http.start_next_cycle()
        return is_done

    async def say_goodbye(self) -> None:
        """Some clients take a TLS connection that just ends for an attack."""
        if isinstance(self._stream, TLSStream):
            with suppress(*BROKEN):
                async with asyncio.timeout(_GOODBYE_SECONDS):
                    await self._stream.unwrap()

    def close(self) -> None:
        self._wire.close()

    async def _read(self) -> bytes:
        try:
            return await self._stream.receive(CHUNK_BYTES)
        except anyio.EndOfStream:
            return b""
