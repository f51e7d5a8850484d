"""Keeps a request's body on disk, so that the bytes that are sent are the bytes that were approved."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from sandboxes.network.messages import RefusalError
from sandboxes.network.relaying import CHUNK_BYTES

MAX_BYTES = 2 * 2**30  # GitHub takes no larger push.
_MEMORY_BYTES = 2**17


class Spool:
    """The limit holds for all of a sandbox's requests together."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._bodies: list[Body] = []

    @contextmanager
    def new_body(self) -> Iterator["Body"]:
        with SpooledTemporaryFile(_MEMORY_BYTES, dir=str(self._folder)) as file:
            body = Body(file, self)
            self._bodies.append(body)
            try:
                yield body
            finally:
                self._bodies.remove(body)

    def check_room_for(self, size: int) -> None:
        if size + sum(body.size for body in self._bodies) > MAX_BYTES:
            reason = f"requests with a credential may hold {MAX_BYTES // 2**20:,} MB at once. Send it in parts"
            raise RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)


class Body:
    def __init__(self, file: IO[bytes], spool: Spool) -> None:
        self._file = file
        self._spool = spool
        self._hash = hashlib.sha256()
        self.size = 0

    def add(self, data: bytes) -> None:
        self._spool.check_room_for(len(data))
        try:
            self._file.write(data)
        except OSError as error:
            reason = f"the bot has no room for the request ({error.strerror})"
            raise RefusalError(HTTPStatus.INSUFFICIENT_STORAGE, reason) from None
        self._hash.update(data)
        self.size += len(data)

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def start(self, size: int) -> bytes:
        self._file.seek(0)
        return self._file.read(size)

    def chunks(self) -> Iterator[bytes]:
        self._file.seek(0)
        return iter(lambda: self._file.read(CHUNK_BYTES), b"")
