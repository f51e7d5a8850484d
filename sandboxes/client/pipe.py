"""The standard input and output of a program in the sandbox, over an SSH channel of its own."""

import asyncio
import json
import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import Self

import asyncssh

from core.errors import SandboxError
from sandboxes.client.link import Link
from sandboxes.guest import guest_file

_CHUNK_BYTES = 2**18
_LAST_WORDS_BYTES = 4000
_CLOSE_SECONDS = 3


class SshPipe:
    def __init__(self, process: asyncssh.SSHClientProcess[bytes]) -> None:
        self._process = process
        self._last_words = b""
        self._is_cut = False
        self._draining = asyncio.create_task(self._drain_stderr())

    @classmethod
    async def open(cls, link: Link, command: str, variables: Mapping[str, str]) -> Self:
        starter = guest_file("piped_command.py").decode()
        try:
            pipe = cls(await link.start_process(f"python3 -I -S -c {shlex.quote(starter)}"))
        except (OSError, asyncssh.Error) as error:
            raise SandboxError(f"The sandbox refused to start it: {error}") from error
        pipe.write(json.dumps([command, variables]).encode() + b"\n")
        return pipe

    def write(self, data: bytes) -> None:
        with suppress(OSError):  # The program has ended, as the next read will tell.
            self._process.stdin.write(data)

    async def read(self) -> bytes:
        with suppress(OSError, asyncssh.Error):
            return await self._process.stdout.read(_CHUNK_BYTES)
        return b""

    async def close(self) -> str:
        with suppress(OSError, TimeoutError):
            async with asyncio.timeout(_CLOSE_SECONDS):
                self._process.stdin.write_eof()
                while await self.read():
                    pass
                await self._draining
        self._draining.cancel()
        self._process.close()
        text = self._last_words.decode(errors="replace")
        return text.partition("\n")[2] if self._is_cut else text  # Half a secret would not be masked.

    async def _drain_stderr(self) -> None:
        """Unread output would fill the channel's window, and block stdout too."""
        with suppress(OSError, asyncssh.Error):
            while chunk := await self._process.stderr.read(_CHUNK_BYTES):
                self._last_words += chunk
                self._is_cut |= len(self._last_words) > _LAST_WORDS_BYTES
                self._last_words = self._last_words[-_LAST_WORDS_BYTES:]
