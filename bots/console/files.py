"""The files that are attached with `ask --file`. They are read at once, so that a wrong path costs no task."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

from core.agent.uploads import MAX_BYTES
from core.errors import ChatError, SettingsError
from core.values import Attachment

STDIN = "-"


class ConsoleFiles:
    def __init__(self) -> None:
        self._data: dict[str, bytes] = {}

    def attach(self, path: str) -> Attachment:
        name = "stdin" if path == STDIN else Path(path).name
        try:
            with nullcontext(sys.stdin.buffer) if path == STDIN else Path(path).expanduser().open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise SettingsError(f"{path} can't be attached: {error.strerror}. Give --file a file's path.") from None
        if len(data) > MAX_BYTES:
            raise SettingsError(f"{name} is larger than the limit of {MAX_BYTES // 10**6} MB. Attach a part of it.")
        url = f"console:{len(self._data)}"
        self._data[url] = data
        return Attachment(name=name, url=url, size=len(data))

    @asynccontextmanager
    async def stream(self, attachment: Attachment) -> AsyncIterator[AsyncIterator[bytes]]:
        if attachment.url not in self._data:
            raise ChatError("the command that attached it has ended")

        async def chunks() -> AsyncIterator[bytes]:
            yield self._data[attachment.url]

        yield chunks()
