"""Takes the bot's calls, and hands each to a worker. A call is one JSON line in, and its answer one line out."""

from __future__ import annotations

import os
import select
import shutil
import signal
import sys
import time
from contextlib import suppress

from . import handlers, lifecycle, operations, processes, transfer, trust, wire
from .state import State
from .worker import Worker

_STDIN = 0
_MAX_IDLE_WORKERS = 8
_IDLE_SECONDS = 30  # After this long with no call, a worker gives back its memory, and its bash lets go of its folder.
_CARE_SECONDS = 1
_MAX_TRIES = 3


def serve(setup_data: object) -> None:
    missing = [program for program in ("bash", "tmux") if not shutil.which(program)]
    if sys.platform != "linux":
        missing.append("Linux")
    if missing:
        wire.greet(wire.Greeting(missing=missing))
        return

    processes.rename(processes.OWN_NAME)
    os.environ.setdefault("LANG", "C.UTF-8")
    setup = wire.decode(wire.ChannelSetup, setup_data)
    state = State(setup.channel, setup.variables, setup.max_saved_bytes)
    state.fixed_variables = {**setup.own_variables, **trust.variables_for(state, setup), **setup.variables}
    os.environ.update(state.fixed_variables)
    instance_id, start_id = lifecycle.note_start(state)
    wire.greet(wire.Greeting(instance_id=instance_id, start_id=start_id))
    transfer.make_uploads_private()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    _Server(state).run()


class _Server:
    def __init__(self, state: State) -> None:
        self._state = state
        self._poll = select.poll()
        self._poll.register(_STDIN, select.POLLIN)
        self._unread = b""
        self._idle: list[Worker] = []
        self._busy: dict[int, tuple[Worker, bytes, int]] = {}  # By its pipe: a worker, its call, and the tries so far.
        self._care_due_at = 0.0

    def run(self) -> None:
        """Returns when the connection ends."""
        while True:
            ready = self._poll.poll(1000 * (_CARE_SECONDS if self._busy or self._idle else 3600))
            for pipe, _ in ready:
                if pipe != _STDIN:
                    self._pass_on_answer(pipe)
                elif not self._take_calls():
                    return
            self._look_after_workers()

    def _take_calls(self) -> bool:
        data = os.read(_STDIN, 2**20)
        *calls, self._unread = (self._unread + data).split(b"\n")
        for call in calls:
            self._hand_over(call, tries=1)
        return bool(data)

    def _hand_over(self, call: bytes, tries: int) -> None:
        try:
            worker = self._idle.pop() if self._idle else self._new_worker()
        except OSError as error:
            wire.send(self._answer_alone(wire.from_line(wire.Call, call), error))
            return
        self._busy[worker.answers] = (worker, call, tries)
        self._poll.register(worker.answers, select.POLLIN)
        worker.send(call)
        if not self._idle:  # The next call may be a stop, which should not have to wait for a fork.
            with suppress(OSError):
                self._idle.append(self._new_worker())

    def _new_worker(self) -> Worker:
        return Worker(self._state, others=[*self._idle, *(worker for worker, _, _ in self._busy.values())])

    def _answer_alone(self, call: wire.Call, error: OSError) -> bytes:
        """No process can be started, as in a fork bomb. A stop must still work then."""
        if call.operation in (operations.RUN.name, operations.RUN_SETUP.name):
            return wire.to_line(wire.Answer(call.id, error=str(error))).encode()
        return wire.to_line(handlers.answer(self._state, call)).encode()

    def _pass_on_answer(self, pipe: int) -> None:
        worker, call, tries = self._busy[pipe]
        outcome = worker.read()
        if not outcome:
            return
        del self._busy[pipe]
        self._poll.unregister(pipe)
        if outcome.answer:
            wire.send(outcome.answer)
        if outcome.stays and len(self._idle) < _MAX_IDLE_WORKERS:
            self._idle.append(worker)
        else:
            worker.dismiss()
        if not outcome.answer:
            self._try_again(call, tries)

    def _try_again(self, call: bytes, tries: int) -> None:
        """The worker was killed. Its action's receipt keeps the next one from repeating what it did."""
        if tries < _MAX_TRIES:
            self._hand_over(call, tries + 1)
        else:
            failure = wire.Answer(wire.from_line(wire.Call, call).id, error="its processes keep being killed")
            wire.send(wire.to_line(failure).encode())

    def _look_after_workers(self) -> None:
        now = time.monotonic()
        if now < self._care_due_at:
            return
        self._care_due_at = now + _CARE_SECONDS
        for worker, _, _ in self._busy.values():  # A command may freeze its worker, which enforces its timeout.
            processes.send_signal(worker.pid, signal.SIGCONT)
        while self._idle and now - self._idle[0].used_at > _IDLE_SECONDS:
            self._idle.pop(0).dismiss()
