"""Drives the channel's terminal, which is one tmux pane with bash in it, under a supervisor."""

from __future__ import annotations

import fcntl
import os
import re
import shlex
import subprocess
import termios
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from . import bashrc, login, processes
from .messages import CursorLine, Screen
from .state import State
from .supervisor import Supervisor

CTRL_C = b"\x03"
CTRL_E = b"\x05"
CTRL_R = b"\x12"
CTRL_S = b"\x13"
CTRL_U = b"\x15"

SUPERVISOR = "terminal/supervisor"  # Holds the identity of the process that tmux runs under.
_SOCKET = "terminal/socket"

_SIZE_OPTIONS = ("-x", "120", "-y", "36")
_SHELLS = ("bash", "zsh")
_MAX_KEYS_PER_COMMAND = 512  # tmux limits a command's length.
_START_TIMEOUT_SECONDS = 15
_FIRST_PROMPT_TIMEOUT_SECONDS = 5
_TMUX_TIMEOUT_SECONDS = 10
_INPUT_FLAGS = 0  # This and the next are indexes into the result of `tcgetattr`.
_LOCAL_FLAGS = 3
# This leaves the alternate screen, resets the cursor keys and the keypad, shows the cursor and resets the colours.
_LEAVE_FULL_SCREEN = b"\x1b[?1049l\x1b[?1l\x1b>\x1b[?25h\x1b[0m"
_ARROW_KEY_PREFIX = re.compile(rb"\x1b\[(?=[A-D])")
_LINE_DRAWING = dict(zip("+,-.0`afghijklmnopqrstuvwxyz{|}~", "→←↑↓█◆▒°±░☃┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·"))


class TerminalClosedError(Exception):
    """The terminal's shell has exited, or was never started."""


class Pane:
    def __init__(self, state: State) -> None:
        """Finds the terminal that is already open."""
        socket = state.find(_SOCKET)
        if not socket:
            raise TerminalClosedError("the terminal has not been opened")
        self._socket = socket
        shell_pid, self.tty = self._tmux("display", "-p", "#{pane_pid} #{pane_tty}").split()
        self.shell_pid = int(shell_pid)
        self.supervisor: str = state.read(SUPERVISOR) or ""

    @classmethod
    def open(cls, state: State) -> Pane:
        """Starts a new terminal, and waits for its first prompt."""
        bashrc_path = state.place("terminal/bashrc")
        socket = state.place(_SOCKET)
        bashrc.write(bashrc_path, line_file=state.in_memory(bashrc.LINE_FILE))
        arguments = [
            *("-f", os.devnull, "start-server", ";"),
            *("set", "-g", "status", "off", ";"),
            *("set", "-g", "default-terminal", "screen-256color", ";"),
            *("new-session", "-d", *_SIZE_OPTIONS, "-c", str(Path.home())),
            *("sh", "-c", f"exec bash --rcfile {shlex.quote(str(bashrc_path))}"),
        ]

        environment = login.read(state).shell.environment

        def start_tmux() -> None:
            os.environ.update(environment)
            _run_tmux(socket, *arguments)

        supervisor = Supervisor(start_tmux)
        state.write(SUPERVISOR, supervisor.identity)
        supervisor.wait(_START_TIMEOUT_SECONDS)
        pane = cls(state)
        pane.await_prompt(_FIRST_PROMPT_TIMEOUT_SECONDS)
        return pane

    def prepare_for_viewers(self) -> str:
        """Keeps viewers from resizing the pane, and passes all their keys to it. Returns tmux's socket."""
        self._tmux(
            *("resize-window", *_SIZE_OPTIONS, ";"),
            *("set", "-g", "prefix", "None", ";"),
            *("set", "-s", "escape-time", "20"),
        )
        return str(self._socket)

    def send(self, data: bytes) -> None:
        for start in range(0, len(data), _MAX_KEYS_PER_COMMAND):
            hex_keys = [f"{byte:02x}" for byte in data[start : start + _MAX_KEYS_PER_COMMAND]]
            self._tmux("send-keys", "-H", *hex_keys)

    def paste(self, data: bytes) -> None:
        """A program that asks for it gets the text marked as a paste, so that it runs or indents nothing."""
        load = ("load-buffer", "-b", "shellhand", "-")
        _run_tmux(self._socket, *load, ";", "paste-buffer", "-d", "-p", "-b", "shellhand", stdin=data)

    def capture(self) -> Screen:
        cursor_format = "#{cursor_y} #{cursor_x} #{cursor_flag} #{alternate_on}"
        arguments = ("display", "-p", cursor_format, ";", "capture-pane", "-pe")
        try:
            output = self._tmux(*arguments, "-N")  # -N keeps the blanks at a row's end, which may be coloured.
        except TerminalClosedError:  # tmux 3.0 has no such option.
            output = self._tmux(*arguments)
        cursor, _, rows = output[:-1].partition("\n")
        row, column, shows_cursor, is_alternate = map(int, cursor.split())
        return Screen(
            ansi=_translate_line_drawing(rows),
            row=row,
            column=column,
            shows_cursor=bool(shows_cursor),
            is_alternate=bool(is_alternate),
        )

    def cursor_line(self) -> CursorLine:
        row, height, is_alternate = self._tmux("display", "-p", "#{cursor_y} #{pane_height} #{alternate_on}").split()
        lines_up_to_cursor = self._tmux("capture-pane", "-p", "-J", "-S", "-100", "-E", row).split("\n")
        shown = lines_up_to_cursor[-2].rstrip()
        flags = self._terminal_flags(_LOCAL_FLAGS)
        is_hidden = flags & termios.ICANON and not flags & termios.ECHO  # A password prompt sets this mode.
        return CursorLine(
            shown=None if is_hidden else shown,
            on_last_row=int(row) == int(height) - 1,
            is_full_screen=is_alternate == "1",
        )

    def foreground_group(self) -> int:
        shell = processes.look_up(self.shell_pid)
        if not shell:
            raise TerminalClosedError("the shell has exited")
        return shell.foreground_group

    def foreground_leader(self) -> processes.Process | None:
        """Returns the first process of the job that has the terminal."""
        return processes.look_up(self.foreground_group())

    def is_raw(self) -> bool:
        """Returns whether keys go to a program one by one, as in a line editor, and not line by line."""
        return not self._terminal_flags(_LOCAL_FLAGS) & termios.ICANON

    def is_in_readline(self) -> bool:
        """Tells readline from `read -n`: only readline stops the kernel from turning Enter into a newline."""
        return not self._terminal_flags(_INPUT_FLAGS) & termios.ICRNL

    def has_unread_keys(self) -> bool:
        zero = bytes(4)
        with self._open_tty() as tty:
            return fcntl.ioctl(tty, termios.FIONREAD, zero) != zero

    def is_full_screen(self) -> bool:
        return self._tmux("display", "-p", "#{alternate_on}").strip() == "1"

    def with_fitting_arrows(self, data: bytes) -> bytes:
        """A program may ask a terminal's arrow keys for other bytes, and curses knows only those bytes."""
        if _ARROW_KEY_PREFIX.search(data) and self._tmux("display", "-p", "#{keypad_cursor_flag}").strip() == "1":
            return _ARROW_KEY_PREFIX.sub(b"\x1bO", data)
        return data

    def at_prompt(self) -> bool:
        """Returns whether a shell has the terminal to itself, is editing a line, and has read every key.

        This asks the kernel and not the screen, so no output can pass for a prompt.
        """
        leader = self.foreground_leader()
        if not leader or leader.name not in _SHELLS or not leader.is_sleeping:
            return False
        if not self.is_raw() or self.has_unread_keys():
            return False
        job_pids = [process.pid for process in processes.Table().all if process.group == leader.pid]
        return job_pids == [leader.pid]

    def await_prompt(self, seconds: float) -> bool:
        """Returns False if no prompt came in time."""
        deadline = time.monotonic() + seconds
        while not self.at_prompt():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.005)
        return True

    def drop_unread_keys(self) -> None:
        with self._open_tty() as tty:
            termios.tcflush(tty, termios.TCIFLUSH)

    def leave_full_screen(self) -> None:
        """Restores the screen, as a full-screen program would have done if it had not been killed."""
        if self.is_full_screen():
            with self._open_tty() as tty:
                os.write(tty, _LEAVE_FULL_SCREEN)

    def _terminal_flags(self, index: int) -> int:
        with self._open_tty() as tty:
            return int(termios.tcgetattr(tty)[index])

    @contextmanager
    def _open_tty(self) -> Iterator[int]:
        try:
            tty = os.open(self.tty, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
            try:
                yield tty
            finally:
                with suppress(OSError):
                    os.close(tty)
        except (OSError, termios.error) as error:
            raise TerminalClosedError(str(error)) from error

    def _tmux(self, *arguments: str) -> str:
        return _run_tmux(self._socket, *arguments)


def _translate_line_drawing(rows: str) -> str:
    """Between Shift Out and Shift In, letters stand for the VT100's line-drawing characters."""

    def translate_token(token: re.Match[str]) -> str:
        return _LINE_DRAWING.get(token[0], token[0])

    def translate_shifted(shifted: re.Match[str]) -> str:
        return re.sub(r"\x1b\[[0-9;:]*m|.", translate_token, shifted[1])  # A colour code is one token.

    return re.sub("\x0e([^\x0f]*)\x0f?", translate_shifted, rows)


def _run_tmux(socket: Path, *arguments: str, stdin: bytes = b"") -> str:
    done = subprocess.run(
        ["tmux", "-u", "-S", socket.name, *arguments],
        cwd=socket.parent,  # The whole path might be too long for a socket.
        input=stdin,
        capture_output=True,
        timeout=_TMUX_TIMEOUT_SECONDS,
    )
    if done.returncode:
        raise TerminalClosedError(f"tmux: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")
