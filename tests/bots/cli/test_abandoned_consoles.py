"""A console that is gone leaves nothing in the way of the others."""

import os
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.fakes.model import Held, done, keys, run
from tests.support import Sleep

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("image")]


async def test_a_console_is_dead_although_its_pid_is_in_use_again(launch, shellhand, model, tmp_path):
    model.script(run(abandoned := Sleep()), run(attended := Sleep()))
    killed = await launch("ask", "wait")
    await abandoned.started()
    await launch("ask", "wait too")
    await attended.started()
    await killed.kill()
    with closing(sqlite3.connect(tmp_path / "home/shellhand.db")) as database, database:
        database.execute("UPDATE threads SET ref = replace(ref, ?, ?)", [f"{killed.process.pid}-", f"{os.getpid()}-"])
    await shellhand("ask", "!run true")
    assert (abandoned.count, attended.count, len(list(tmp_path.glob("home/consoles/*")))) == (0, 1, 1)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
async def test_a_console_that_was_open_already_gets_the_keyboard(terminal, launch, model, ending):
    tmux, see = await terminal("chat")
    await see("Ctrl+D to leave")
    model.script(keys(r"echo mine\n"), held := Held(), keys(r"echo $((6 * 7))\n"), done("typed"))
    other = await launch("ask", "type")
    await held.asked.wait()
    other.process.send_signal(ending)
    await other.ended()
    tmux("send-keys", "now me", "Enter")
    await see("typed")
    assert "42\n" in model.requests[-1].results[0]
