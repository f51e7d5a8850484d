"""Treats output that can no longer be written, as after `| head -1`, as a hang-up of the console."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TextIO


class _GuardedStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._run_or_hang_up(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._run_or_hang_up(self._stream.flush)

    def _run_or_hang_up(self, action: Callable[[], object]) -> None:
        try:
            action()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if not isinstance(error, BrokenPipeError):
                with suppress(OSError):
                    os.write(2, f"The output can't be written: {error.strerror}.\n".encode())
            signal.raise_signal(signal.SIGHUP)


def guard_streams() -> None:
    sys.stdout = _GuardedStream(sys.stdout)
    sys.stderr = _GuardedStream(sys.stderr)
