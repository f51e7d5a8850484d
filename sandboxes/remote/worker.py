"""A process that answers calls, one at a time. It is kept, since a fork takes longer than many a command."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress
from functools import partial
from typing import Iterable, NamedTuple

from . import handlers, operations, processes, retention, wire
from .state import State

# These come in great numbers, and they leave nothing behind in a process. Any other call is its worker's last.
_KEEP_THE_WORKER = {
    operation.name
    for operation in (
        operations.INSPECT,
        operations.RUN,
        operations.LATEST_OUTPUT,
        operations.STOP,
        operations.KEEP_FOR_UNDO,
        operations.LIST_RUNNING,
        operations.READ_CHUNK,
        operations.FIND_SENDER,
        operations.PAUSE_CLOCK,
    )
}
# One of these comes before each answer.
_STAYS = b"+"
_LEAVES = b"-"


class Outcome(NamedTuple):
    answer: bytes | None  # There is none if the worker was killed.
    stays: bool


class Worker:
    """The server's end of a worker."""

    def __init__(self, state: State, others: Iterable[Worker]) -> None:
        """Raises `OSError` if no process can be started."""
        call_reader, self._calls = os.pipe()
        self.answers, answer_writer = os.pipe()
        self._received = b""
        self.used_at = time.monotonic()
        try:
            self.pid = os.fork()
            if self.pid == 0:
                _run(state, call_reader, answer_writer, inherited=[self, *others])
        except OSError:
            self.dismiss()
            raise
        finally:
            os.close(call_reader)
            os.close(answer_writer)

    def send(self, call: bytes) -> None:
        with suppress(BrokenPipeError):  # `read` then finds that the worker is gone.
            _write_whole(self._calls, call + b"\n")

    def read(self) -> Outcome | None:
        """Reads what has come. Returns None while the answer is not whole."""
        data = os.read(self.answers, 2**20)
        if not data:
            return Outcome(answer=None, stays=False)
        self._received += data
        if not data.endswith(b"\n"):
            return None
        line, self._received = self._received, b""
        self.used_at = time.monotonic()
        return Outcome(answer=line[1:], stays=line.startswith(_STAYS))

    def dismiss(self) -> None:
        os.close(self._calls)
        os.close(self.answers)


def _run(state: State, calls: int, answers: int, inherited: Iterable[Worker]) -> None:
    """This is the whole life of the new process."""
    try:
        for worker in inherited:  # Otherwise those workers would not notice that they are dismissed.
            worker.dismiss()
        processes.detach()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        with open(calls, "rb") as lines:
            for line in lines:
                if not _answer(state, wire.from_line(wire.Call, line), answers):
                    break
    finally:
        os._exit(0)


def _answer(state: State, call: wire.Call, answers: int) -> bool:
    """Returns whether the worker stays."""
    processes.die_with_parent(False)  # What has its receipt must be carried out, even if the bot is gone.
    state.afterwards = None
    answer = handlers.answer(state, call)
    if not state.is_worker_spent and retention.is_due(state):
        state.is_worker_spent = True  # No call may wait for the pruning.
        state.afterwards = partial(retention.prune, state)
    stays = call.operation in _KEEP_THE_WORKER and answer.error is None and not state.is_worker_spent
    with suppress(BrokenPipeError):  # The connection may have ended meanwhile.
        _write_whole(answers, (_STAYS if stays else _LEAVES) + wire.to_line(answer).encode())
    if state.afterwards:
        state.afterwards()
    return stays


def _write_whole(pipe: int, data: bytes) -> None:
    while data:
        data = data[os.write(pipe, data) :]
