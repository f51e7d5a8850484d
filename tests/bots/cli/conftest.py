import os
import shlex
import subprocess

import pytest

from tests.program import SHELLHAND
from tests.support import until


class Terminal:
    """A real one, with a `shellhand` command running in it."""

    def __init__(self, variables, command):
        self._environment = os.environ | variables
        self.tmux(
            "new-session",
            "-d",
            "-x",
            "100",
            "-y",
            "50",
            f"{shlex.quote(str(SHELLHAND))} {command}; echo left $?; read x",
        )

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", os.devnull, "-S", "tmux.sock", *arguments]
        return subprocess.run(command, env=self._environment, capture_output=True, text=True).stdout

    async def see(self, text, *options):
        await until(lambda: text in self.tmux("capture-pane", "-p", *options))


@pytest.fixture
def terminal(variables, stack):
    def start(command):
        terminal = Terminal(variables, command)
        stack.callback(terminal.tmux, "kill-server")
        return terminal.tmux, terminal.see

    return start
