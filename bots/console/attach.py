"""Joins a channel's terminal from a real one."""

import asyncio
import os
import re
import shutil
import signal
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import asyncssh

from bots.console.chat import this_user
from core.events import Intervened, Intervention
from core.thread.interventions import announce
from core.thread.log import ThreadLogs
from sandboxes.client.sandbox import SshSandbox

LEAVE = b"\x1d"  # Ctrl+], as in telnet.
_TELL_EVERY_SECONDS = 2
# The terminal sends these when tmux asks what it can do. Nobody typed them.
_TERMINALS_REPLY = re.compile(rb"(?:\x1b\[[?>]?[0-9;]*(?:[ctnIO]|\$y)|\x1b[P\]][^\x1b\a]*(?:\x1b\\|\a))+")
# tmux would have sent this on its way out: the normal screen, keys, cursor and colours, and no mouse or paste marks.
_RESET = b"\x1b[r\x1b[?1049l\x1b[?1l\x1b>\x1b[?25h\x1b[0m\x1b[?1000l\x1b[?1002l\x1b[?1006l\x1b[?2004l\x1b[?1004l"


class Viewer:
    def __init__(self, channel: str, sandbox: SshSandbox, logs: ThreadLogs, read_only: bool) -> None:
        self._channel = channel
        self._sandbox = sandbox
        self._logs = logs
        self._read_only = read_only
        self._typed: asyncio.Queue[bytes] = asyncio.Queue()
        self._told_at = 0.0

    async def run(self) -> str:
        """Returns a sentence that says how the view ended."""
        view, is_new = await self._sandbox.windows.attach(_size(), self._read_only)
        if is_new:
            print("This is a new terminal: the last one had ended.", file=sys.stderr)
        with self._raw_terminal(view):
            showing = asyncio.create_task(_show(view))
            typing = asyncio.create_task(self._type(view))
            done, pending = await asyncio.wait([showing, typing], return_when=asyncio.FIRST_COMPLETED)
            for task in pending:
                task.cancel()
        if typing in done:
            typing.result()
            return "You have left. The terminal goes on."
        if view.exit_status is None:
            return "The connection was lost. The terminal goes on."
        return "The terminal has ended. Its next use opens a new one."

    async def _type(self, view: asyncssh.SSHClientProcess[bytes]) -> None:
        while True:
            keys, leaves, _ = (await self._typed.get()).partition(LEAVE)
            if keys and not self._read_only:
                await self._announce(keys)
                with suppress(OSError):
                    view.stdin.write(keys)
            if leaves:
                return

    async def _announce(self, keys: bytes) -> None:
        """The keys themselves are not logged: they may be a password."""
        if _TERMINALS_REPLY.fullmatch(keys):
            return
        await self._sandbox.windows.note_person_typing(ends_with_enter=keys.endswith(b"\r"))
        if b"\r" in keys or time.monotonic() > self._told_at + _TELL_EVERY_SECONDS:
            self._told_at = time.monotonic()
            await announce(self._logs, self._channel, Intervened(by=this_user(), kind=Intervention.ATTACH))

    @contextmanager
    def _raw_terminal(self, view: asyncssh.SSHClientProcess[bytes]) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        before = termios.tcgetattr(sys.stdin)
        tty.setraw(sys.stdin)
        loop.add_reader(sys.stdin, self._read_keys)
        loop.add_signal_handler(signal.SIGWINCH, lambda: view.change_terminal_size(*_size()))
        for number in (signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, self._typed.put_nowait, LEAVE)
        try:
            yield
        finally:
            loop.remove_reader(sys.stdin)
            loop.remove_signal_handler(signal.SIGWINCH)
            with suppress(OSError, termios.error):
                os.write(sys.stdout.fileno(), _RESET)
                termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)

    def _read_keys(self) -> None:
        try:
            self._typed.put_nowait(os.read(sys.stdin.fileno(), 4096) or LEAVE)
        except OSError:
            self._typed.put_nowait(LEAVE)


async def _show(view: asyncssh.SSHClientProcess[bytes]) -> None:
    with suppress(OSError, asyncssh.Error):
        while data := await view.stdout.read(2**16):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        await view.wait_closed()


def _size() -> tuple[int, int]:
    columns, rows = shutil.get_terminal_size()
    return columns, rows
