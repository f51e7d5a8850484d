"""Answers the bot's requests, one JSON line each way, with a process for each request."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import signal
import sys
from typing import Any, Callable

from . import commands, edits, files, life, lines, ownership, processes, repositories, stop, terminal, threads, transfer
from .state import State

OPERATIONS: dict[str, Callable[..., dict[str, Any]]] = {
    "run": commands.run,
    "keys": terminal.keys,
    "type_up_to_enter": lines.type_up_to_enter,
    "press_enter": lines.press_enter,
    "discard_line": lines.discard_line,
    "prepare_attach": terminal.prepare_attach,
    "person_types": terminal.person_types,
    "look": files.look,
    "reset_folder": threads.reset_folder,
    "files_at_risk": ownership.files_at_risk,
    "locate": repositories.locate,
    "has_receipt": life.has_receipt,
    "latest_output": commands.latest_output,
    "write_piece": transfer.write_piece,
    "read_piece": transfer.read_piece,
    "snapshot_file": transfer.snapshot_file,
    "change_file": edits.change_file,
    "set_up": life.set_up,
    "stop_set_up": life.stop_set_up,
    "prepare_to_rest": life.prepare_to_rest,
    "forget_all": life.forget_all,
    "stop": stop.stop,
}


def serve(channel: str, variables: dict[str, str]) -> None:
    missing = [program for program in ("bash", "tmux") if not shutil.which(program)]
    if sys.platform != "linux":
        missing.append("Linux")
    if missing:
        _greet(missing=missing)
        return

    processes.rename("shellhand")
    os.environ.setdefault("LANG", "C.UTF-8")
    os.environ.update(variables)
    state = State(channel, variables)
    _greet(missing=[], life=life.begin(state))
    state.prune()
    transfer.close_uploads()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin.buffer:
        life.note_use()
        _answer_aside(state, json.loads(line))


def _greet(**facts: object) -> None:
    # The newline parts the greeting from whatever the account's start-up files printed.
    print("\n" + json.dumps({"shellhand": facts}), flush=True)


def _answer_aside(state: State, request: dict[str, Any]) -> None:
    try:
        if os.fork():
            return
    except OSError:
        # No process is to be had, as in a fork bomb: that is when stop must still work.
        _answer(state, request)
        return
    try:
        processes.die_with_parent()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _answer(state, request)
    finally:
        os._exit(0)


def _answer(state: State, request: dict[str, Any]) -> None:
    reply = {"id": request["id"]}
    try:
        reply["result"] = OPERATIONS[request["operation"]](state, **request["arguments"])
        if request["operation"] in ("run", "keys", "set_up"):
            reply["incidents"] = life.incidents(state, reply["result"])
    except Exception as error:
        reply["error"] = str(error) or type(error).__name__
    fcntl.lockf(state.replies_lock, fcntl.LOCK_EX)
    print(json.dumps(reply), flush=True)
    fcntl.lockf(state.replies_lock, fcntl.LOCK_UN)
