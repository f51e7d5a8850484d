"""Collects a command's output. The head and the tail stay in memory, and long output also goes to a file."""

from __future__ import annotations

import codecs
import os
import re
import shutil
import time
from contextlib import suppress
from typing import IO

from . import retention
from .messages import TruncatedOutput
from .state import State

_EXCERPT_BYTES = 6000  # The head and the tail each get this many.
_MAX_SAVED_BYTES = 256 * 2**20
_ROOM_STEPS = 16  # A growing file makes room for this fraction of the allowance at a time.
_PUBLISH_INTERVAL_SECONDS = 1
_FIRST_WORD = re.compile(rb"\A[\w.+/=-]{1,1000}(?![\w.+/=-])")
_LAST_WORD = re.compile(rb"(?<![\w.+/=-])[\w.+/=-]{1,1000}\Z")
_UTF8_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class Output:
    def __init__(self, state: State, action: str) -> None:
        self._state = state
        self._action = action
        self._head = b""
        self._tail = b""  # This stays empty for as long as the head holds all of the output.
        self._size = 0
        self._lines = 0
        self._published_size = 0
        self._publish_after = time.monotonic() + _PUBLISH_INTERVAL_SECONDS
        self._file: IO[bytes] | None = None
        self._saved_size = 0
        self._save_limit = min(_MAX_SAVED_BYTES, state.max_saved_bytes // 2)
        self._room_made = 0
        self._is_job = False

    def add(self, data: bytes) -> None:
        self._size += len(data)
        self._lines += data.count(b"\n")
        if self._size <= 2 * _EXCERPT_BYTES:
            self._head += data
            return
        if not self._tail:
            data = self._head + data
            self._head = data[:_EXCERPT_BYTES]
        self._tail = (self._tail + data[-_EXCERPT_BYTES:])[-_EXCERPT_BYTES:]
        self._save(data)

    def publish(self) -> None:
        """Leaves the last lines where the bot can read them while the command runs, at most once a second."""
        if self._size == self._published_size or time.monotonic() <= self._publish_after:
            return
        self._published_size = self._size
        self._publish_after = time.monotonic() + _PUBLISH_INTERVAL_SECONDS
        _, _, whole_lines = self._tail.partition(b"\n")
        latest = whole_lines or self._tail or self._head
        with suppress(OSError):
            self._state.write(f"{self._action}/latest", latest.decode(errors="replace"))
        if self._is_job:
            self.publish_for_job()

    def go_on_as_job(self) -> None:
        """What has been written so far is in the step's own result."""
        self._is_job = True
        unfinished_line = (self._tail or self._head).rpartition(b"\n")[2]
        self._state.write(f"{self._action}/read", self._size - len(unfinished_line))
        self.publish_for_job()

    def publish_for_job(self) -> None:
        # Latin-1 keeps each byte as one character, so that a reader can count them.
        recent = (self._tail or self._head).decode("latin-1")
        with suppress(OSError):
            self._state.write(f"{self._action}/recent", [self._size, recent, self._saved_path()])

    def excerpt(self) -> tuple[str, TruncatedOutput | None]:
        """Returns the head, and what follows it if the output is too long to return whole."""
        if not self._tail:
            return self._head.decode(errors="replace"), None
        head = _trim_head(self._head)
        tail = _trim_tail(self._tail)
        cut = TruncatedOutput(
            tail=tail.decode(errors="replace"),
            lines=self._lines - head.count(b"\n") - tail.count(b"\n"),
            size=self._size - len(head) - len(tail),
            path=self._saved_path(),
            saved_whole=self._saved_size == self._size,
        )
        decoder = codecs.getincrementaldecoder("utf-8")("replace")  # This holds back half a character at the end.
        return decoder.decode(head), cut

    def _saved_path(self) -> str | None:
        return str(self._file.name) if self._file and not _is_deleted(self._file) else None

    def _save(self, data: bytes) -> None:
        if self._saved_size >= self._save_limit:
            return
        try:
            self._file = self._file or self._open_file()
            if self._saved_size >= self._room_made:
                self._make_room(self._file)
            self._saved_size += self._file.write(data[: self._save_limit - self._saved_size])
        except OSError:
            self._save_limit = 0

    def _open_file(self) -> IO[bytes]:
        name = self._action.replace("tasks/", "").replace("/", "-")
        path = self._state.place(f"{retention.SAVED_FOLDER}/{name}")
        self._save_limit = min(self._save_limit, shutil.disk_usage(path.parent).free // 2)
        return path.open("wb", buffering=0)

    def _make_room(self, file: IO[bytes]) -> None:
        step = self._state.max_saved_bytes // _ROOM_STEPS
        retention.make_room(self._state, step)
        self._room_made += step
        if _is_deleted(file):  # Newer outputs have pushed it out. It would take up its space while it is open.
            file.truncate(0)
            raise FileNotFoundError(file.name)


def _is_deleted(file: IO[bytes]) -> bool:
    return os.fstat(file.fileno()).st_nlink == 0


def _trim_head(head: bytes) -> bytes:
    """Cuts at a line's end if one is near. Never cuts inside a word, because half a secret can't be recognised."""
    line_end = head.rfind(b"\n", _EXCERPT_BYTES // 2)
    if line_end >= 0:
        return head[: line_end + 1]
    return _LAST_WORD.sub(b"", head)


def _trim_tail(tail: bytes) -> bytes:
    """Cuts as `_trim_head` does, and never inside a character."""
    line_end = tail.find(b"\n", 0, _EXCERPT_BYTES // 2)
    tail = tail[line_end + 1 :] if line_end >= 0 else _FIRST_WORD.sub(b"", tail)
    return tail[:3].lstrip(_UTF8_CONTINUATION_BYTES) + tail[3:]
