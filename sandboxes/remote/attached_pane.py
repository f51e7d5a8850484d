"""The terminal, through one tmux client in control mode. That takes no new process for each key or look."""

from __future__ import annotations

import shlex
import subprocess
from contextlib import suppress

from .pane import Pane, TerminalClosedError
from .state import State

_OWN_COMMAND = b" 1\n"  # This ends the first line of a reply to one of this client's commands.


class AttachedPane(Pane):
    def __init__(self, state: State) -> None:
        self._client: subprocess.Popen[bytes] | None = None
        super().__init__(state)
        self._client = subprocess.Popen(
            ["tmux", "-u", "-C", "-S", self._socket.name, "attach"],
            cwd=self._socket.parent,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        for option in ("-f", "-F"):  # tmux 3.2 renamed it. Without it, a flood of output would come through here.
            with suppress(TerminalClosedError):
                self._tmux("refresh-client", option, "no-output")

    def _tmux(self, *arguments: str) -> str:
        if not self._client:
            return super()._tmux(*arguments)
        assert self._client.stdin
        line = " ".join(argument if argument == ";" else shlex.quote(argument) for argument in arguments)
        try:
            self._client.stdin.write(line.encode() + b"\n")
            self._client.stdin.flush()
        except BrokenPipeError as error:
            raise TerminalClosedError("tmux has ended") from error
        replies = [self._read_reply() for _ in range(1 + arguments.count(";"))]
        return b"".join(replies).decode(errors="replace")

    def _read_reply(self) -> bytes:
        line = b""
        while not (line.startswith(b"%begin ") and line.endswith(_OWN_COMMAND)):
            line = self._read_line()
        stamp = line[len(b"%begin") :]
        lines = []
        while (line := self._read_line()) != b"%end" + stamp:
            if line == b"%error" + stamp:
                raise TerminalClosedError("tmux refused a command")
            lines.append(line)
        return b"".join(lines)

    def _read_line(self) -> bytes:
        assert self._client
        assert self._client.stdout
        line = self._client.stdout.readline()
        if not line:
            raise TerminalClosedError("tmux has ended")
        return line
