"""The channel's terminal: one tmux pane with bash in it, under a supervisor."""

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
from typing import Any, Iterator

from . import processes
from .state import State
from .supervisor import Supervisor

COLUMNS, ROWS = 120, 36
_SHELLS = ("bash", "zsh")
_KEYS_AT_ONCE = 512  # tmux limits a command's length.
_BOXES = dict(zip("+,-.0`afghijklmnopqrstuvwxyz{|}~", "→←↑↓█◆▒°±░☃┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·"))

# PROMPT_COMMAND is exported, so that a bash which is started in the terminal is set up in the same way.
_BASHRC = r"""
[ -f ~/.bashrc ] && . ~/.bashrc
unset TMUX TMUX_PANE PROMPT_COMMAND
PS1='\w[$?]$ '
_shellhand_prompt() {
  # Sent on stop: give up the rest of the command line, and any loop in it.
  trap 'trap - INT; kill -INT $$' USR1
  if ((${_shellhand_prompts:=0} == 0)); then
    local map key
    for map in emacs vi-insert vi-command; do
      bind -m $map -x '"\C-x\C-]": _shellhand_show_line "$_" 2>/dev/null'
      # These would run a line without Enter.
      for key in '\C-x\C-e' '\e\C-e'; do bind -m $map -r $key; done
    done
    bind -m vi-command -r v
  fi
  _shellhand_prompts=$((_shellhand_prompts + 1))
}
_shellhand_show_line() {
  if [[ ${PROMPT_COMMAND-} != *_shellhand_prompt* ]]; then  # The last command has replaced it.
    PROMPT_COMMAND="_shellhand_prompt 2>/dev/null; ${PROMPT_COMMAND-}"
    _shellhand_prompt
  fi
  local _shellhand_name IFS=$'\n'
  for _shellhand_name in $(compgen -v); do
    printf '%s=%s\0' "$_shellhand_name" "${!_shellhand_name-}"
  done >|"$_SHELLHAND_LINE.variables"
  printf '%s\0' "$$-$_shellhand_prompts" "$READLINE_LINE" >|"$_SHELLHAND_LINE"
}
export -f _shellhand_prompt _shellhand_show_line
export PROMPT_COMMAND='_shellhand_prompt 2>/dev/null'
"""

SHOW_LINE = b"\x18\x1d"  # Bound above. Any other bash only beeps at it.
LINE_FILE = "line"
_SOCKET = "terminal/socket"


class Closed(Exception):  # noqa: N818
    """The terminal's shell has exited."""


class Pane:
    def __init__(self, state: State) -> None:
        socket = state.find(_SOCKET)
        if not socket:
            raise Closed("the terminal has not been opened")
        self._socket = socket
        shell, self.tty = self._tmux("display", "-p", "#{pane_pid} #{pane_tty}").split()
        self.shell_pid = int(shell)
        self.supervisor: str = state.read("terminal/supervisor")

    @classmethod
    def open(cls, state: State) -> Pane:
        bashrc, socket = state.place("terminal/bashrc"), state.place(_SOCKET)
        bashrc.write_text(f"{_BASHRC}export _SHELLHAND_LINE={shlex.quote(str(state.in_memory(LINE_FILE)))}\n")
        start = [
            *("-f", os.devnull, "start-server", ";"),
            *("set", "-g", "status", "off", ";"),
            *("set", "-g", "default-terminal", "screen-256color", ";"),
            *("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), "-c", str(Path.home())),
            *("sh", "-c", f"exec bash --rcfile {shlex.quote(str(bashrc))}"),
        ]

        def start_tmux(_report: object) -> None:
            _tmux(socket, *start)

        supervisor = Supervisor(start_tmux)
        state.write("terminal/supervisor", supervisor.identity)
        supervisor.wait(15)
        pane = cls(state)
        pane.await_prompt(5)
        return pane

    def prepare_for_viewers(self) -> str:
        """Returns tmux's socket. The size stays whatever theirs is, and every key goes to the pane."""
        size = ("resize-window", "-x", str(COLUMNS), "-y", str(ROWS))
        self._tmux(*size, ";", "set", "-g", "prefix", "None", ";", "set", "-s", "escape-time", "20")
        return str(self._socket)

    def send(self, data: bytes) -> None:
        for start in range(0, len(data), _KEYS_AT_ONCE):
            self._tmux("send-keys", "-H", *(f"{byte:02x}" for byte in data[start : start + _KEYS_AT_ONCE]))

    def capture(self) -> dict[str, Any]:
        ask = ("display", "-p", "#{cursor_y} #{cursor_x} #{cursor_flag} #{alternate_on}", ";", "capture-pane", "-pe")
        try:
            shown = self._tmux(*ask, "-N")  # With the blanks at a row's end, which may be coloured.
        except Closed:  # tmux 3.0 has no such option.
            shown = self._tmux(*ask)
        facts, _, rows = shown[:-1].partition("\n")
        row, column, shows_cursor, is_alternate = map(int, facts.split())
        return {
            "ansi": _with_boxes(rows),
            "row": row,
            "column": column,
            "shows_cursor": bool(shows_cursor),
            "is_alternate": bool(is_alternate),
        }

    def cursor_line(self) -> dict[str, Any]:
        row, height, full = self._tmux("display", "-p", "#{cursor_y} #{pane_height} #{alternate_on}").split()
        shown = self._tmux("capture-pane", "-p", "-J", "-S", "-100", "-E", row).split("\n")[-2].rstrip()
        with self._device() as tty:
            is_hidden = termios.tcgetattr(tty)[3] & (termios.ECHO | termios.ICANON) == termios.ICANON
        return {
            "shown": None if is_hidden else shown,
            "on_last_row": int(row) == int(height) - 1,
            "is_full_screen": full == "1",
        }

    def foreground_group(self) -> int:
        shell = processes.look_up(self.shell_pid)
        if not shell:
            raise Closed("the shell has exited")
        return shell.foreground_group

    def leader(self) -> processes.Process | None:
        """Of the job that has the terminal."""
        return processes.look_up(self.foreground_group())

    def is_raw(self) -> bool:
        """Whether keys go to a program one by one, as in a line editor, and not line by line."""
        with self._device() as tty:
            return not termios.tcgetattr(tty)[3] & termios.ICANON

    def is_in_readline(self) -> bool:
        """Unlike `read -n`, readline takes Enter as it comes."""
        with self._device() as tty:
            return not termios.tcgetattr(tty)[0] & termios.ICRNL

    def has_unread_keys(self) -> bool:
        with self._device() as tty:
            return fcntl.ioctl(tty, termios.FIONREAD, b"\0" * 4) != b"\0" * 4

    def is_full_screen(self) -> bool:
        return self._tmux("display", "-p", "#{alternate_on}").strip() == "1"

    def wants_application_keys(self) -> bool:
        """A real terminal's arrow keys then send other bytes, and curses knows only those."""
        return self._tmux("display", "-p", "#{keypad_cursor_flag}").strip() == "1"

    def at_prompt(self) -> bool:
        """Whether a shell has the terminal to itself, is editing a line, and has read every key.

        This asks the kernel and not the screen, so no output can pass for a prompt.
        """
        leader = self.leader()
        if not leader or leader.name not in _SHELLS or leader.state != "S":
            return False
        if not self.is_raw() or self.has_unread_keys():
            return False
        return [process.pid for process in processes.Table().all if process.group == leader.pid] == [leader.pid]

    def await_prompt(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not self.at_prompt():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.005)
        return True

    def drop_unread_keys(self) -> None:
        with self._device() as tty:
            termios.tcflush(tty, termios.TCIFLUSH)

    def leave_full_screen(self) -> None:
        """Does what a full-screen program would have done, had it not been killed."""
        if self.is_full_screen():
            with self._device() as tty:
                os.write(tty, b"\x1b[?1049l\x1b[?1l\x1b>\x1b[?25h\x1b[0m")

    @contextmanager
    def _device(self) -> Iterator[int]:
        try:
            tty = os.open(self.tty, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
            try:
                yield tty
            finally:
                with suppress(OSError):
                    os.close(tty)
        except (OSError, termios.error) as error:
            raise Closed(str(error)) from error

    def _tmux(self, *arguments: str) -> str:
        return _tmux(self._socket, *arguments)


def _with_boxes(rows: str) -> str:
    """Between Shift Out and Shift In, letters stand for the VT100's line-drawing characters."""

    def translate(shifted: re.Match[str]) -> str:
        return re.sub(r"\x1b\[[0-9;:]*m|.", lambda each: _BOXES.get(each[0], each[0]), shifted[1])

    return re.sub("\x0e([^\x0f]*)\x0f?", translate, rows)


def _tmux(socket: Path, *arguments: str) -> str:
    done = subprocess.run(
        ["tmux", "-u", "-S", socket.name, *arguments],
        cwd=socket.parent,  # The whole path might be too long for a socket.
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=10,
    )
    if done.returncode:
        raise Closed(f"tmux: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")
