"""A command's output: the head and tail in memory, and all of it in a file once it is long."""

from __future__ import annotations

import codecs
import re
import shutil
import time
from contextlib import suppress
from typing import IO, Any

from .state import State

EXCERPT_BYTES = 6000  # Each, for the head and the tail.
SAVED_BYTES = 256 * 2**20
_FIRST_WORD = re.compile(rb"\A[\w.+/=-]{1,1000}(?![\w.+/=-])")
_LAST_WORD = re.compile(rb"(?<![\w.+/=-])[\w.+/=-]{1,1000}\Z")


class Output:
    def __init__(self, state: State, action: str) -> None:
        self._state, self._action = state, action
        self._published, self._next_publishing = 0, time.monotonic() + 1
        self._head = self._tail = b""
        self._size = self._lines = self._saved = 0
        self._room = SAVED_BYTES
        self._file: IO[bytes] | None = None

    def add(self, data: bytes) -> None:
        self._size += len(data)
        self._lines += data.count(b"\n")
        if self._size <= 2 * EXCERPT_BYTES:
            self._head += data
            return
        if not self._tail:
            data = self._head + data
            self._head = data[:EXCERPT_BYTES]
        self._tail = (self._tail + data[-EXCERPT_BYTES:])[-EXCERPT_BYTES:]
        self._save(data)

    def publish(self) -> None:
        """Leaves the last lines where the bot can look while the command runs, at most once a second."""
        if self._size != self._published and time.monotonic() > self._next_publishing:
            self._published, self._next_publishing = self._size, time.monotonic() + 1
            latest = self._tail.partition(b"\n")[2] or self._tail or self._head
            with suppress(OSError):
                self._state.write(f"{self._action}/latest", latest.decode(errors="replace"))

    def _save(self, data: bytes) -> None:
        try:
            if not self._file and self._room:
                path = self._state.place(f"{self._action}/output")
                self._room = min(self._room, shutil.disk_usage(path.parent).free // 2)
                self._file = path.open("wb", buffering=0)
            if self._file and self._saved < self._room:
                self._saved += self._file.write(data[: self._room - self._saved])
        except OSError:
            self._room = 0

    def excerpt(self) -> dict[str, Any]:
        if not self._tail:
            return {"head": self._head.decode(errors="replace")}
        # Cut at a line's end where one is near, and never inside a character.
        head = self._head[: self._head.rfind(b"\n", EXCERPT_BYTES // 2) + 1 or None]
        tail = self._tail[self._tail.find(b"\n", 0, EXCERPT_BYTES // 2) + 1 :]
        # Nor inside a word, since half of a token is past recognising as a secret.
        head = _LAST_WORD.sub(b"", head)
        tail = tail if len(tail) < len(self._tail) else _FIRST_WORD.sub(b"", tail)
        tail = tail[:3].lstrip(bytes(range(0x80, 0xC0))) + tail[3:]
        return {
            "head": codecs.getincrementaldecoder("utf-8")("replace").decode(head),
            "cut": {
                "tail": tail.decode(errors="replace"),
                "lines": self._lines - head.count(b"\n") - tail.count(b"\n"),
                "size": self._size - len(head) - len(tail),
                "path": str(self._file.name) if self._file else None,
                "saved_whole": self._saved == self._size,
            },
        }
