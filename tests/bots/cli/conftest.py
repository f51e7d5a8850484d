import asyncio
import os
import subprocess
from contextlib import suppress

import pytest

from tests.support import until


def tmux(*arguments):
    command = ["tmux", "-u", "-f", os.devnull, "-S", "tmux.sock", *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout


async def see(text):
    await until(lambda: text in tmux("capture-pane", "-p"), every=0.05)


@pytest.fixture
def terminal(spawn, variables, stack):
    """Starts a `shellhand` command in a real terminal, which shows "left" and its exit status when it ends."""

    async def start(command):
        tty = tmux("new-session", "-d", "-x100", "-y50", "-P", "-F#{pane_tty}", "sleep", "infinity").strip()
        stack.callback(tmux, "kill-server")
        descriptor = os.open(tty, os.O_RDWR | os.O_NOCTTY)
        stack.callback(os.close, descriptor)
        variables["TERM"] = "tmux-256color"
        process = await spawn(command.split(), [descriptor] * 3)

        async def show_exit_status():
            os.write(descriptor, b"left %d\n" % await process.wait())

        async def end():
            with suppress(ProcessLookupError):
                process.kill()
            await showing

        showing = asyncio.create_task(show_exit_status())
        stack.push_async_callback(end)
        return tmux, see

    return start
