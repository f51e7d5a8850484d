"""Finds the program that has a connection to the proxy, and the step that started it."""

from __future__ import annotations

import os
from contextlib import suppress

from . import processes
from .hold_messages import Sender, SenderRequest
from .processes import Process
from .state import State
from .supervised_command import describe
from .terminal_processes import TerminalProcesses

# These are the columns of /proc/net/tcp.
_LOCAL_ADDRESS = 1
_REMOTE_ADDRESS = 2
_INODE = 9


def find_sender(state: State, request: SenderRequest) -> Sender:
    table = processes.Table()
    socket = _socket_of(request)
    program = next((process for process in table.all if socket and _has_open(process, socket)), None)
    if not program:
        return Sender()
    lineage = _lineage(program, table)
    for name in state.names("tasks/*/*/supervisor"):
        if state.read(name) in lineage:
            action = os.path.dirname(name)
            return Sender(describe(program), os.path.dirname(action), action)
    for name in state.names("tasks/*/terminal"):
        task = os.path.dirname(name)
        if any(root.identity in lineage for root in TerminalProcesses(state, task).roots(table)):
            return Sender(describe(program), task)
    return Sender(describe(program))


def _socket_of(request: SenderRequest) -> str | None:
    """Returns the socket as /proc/PID/fd spells it."""
    local_end = f":{request.client_port:04X}"
    remote_end = f":{request.server_port:04X}"
    for path in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError), open(path) as lines:
            for fields in map(str.split, lines):
                is_it = fields[_LOCAL_ADDRESS].endswith(local_end) and fields[_REMOTE_ADDRESS].endswith(remote_end)
                if is_it and fields[_INODE] != "0":
                    return f"socket:[{fields[_INODE]}]"
    return None


def _has_open(process: Process, socket: str) -> bool:
    with suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as descriptors:
        for descriptor in descriptors:
            with suppress(OSError):
                if os.readlink(descriptor.path) == socket:
                    return True
    return False


def _lineage(program: Process, table: processes.Table) -> set[str]:
    """Returns the identities of the program and its ancestors."""
    by_pid = {process.pid: process for process in table.all}
    lineage = set()
    process: Process | None = program
    while process:
        lineage.add(process.identity)
        process = by_pid.pop(process.parent, None)
    return lineage
