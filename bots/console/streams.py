"""A console whose reader has gone, as in `| head -1`, counts as hung up."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TextIO


class _Guarded:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if not isinstance(error, BrokenPipeError):
                with suppress(OSError):
                    os.write(2, f"The output can't be written: {error.strerror}.\n".encode())
            signal.raise_signal(signal.SIGHUP)


def guard_streams() -> None:
    sys.stdout, sys.stderr = _Guarded(sys.stdout), _Guarded(sys.stderr)
