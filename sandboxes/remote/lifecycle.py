"""Handles a sandbox's starts, idle stops and resets, as seen from inside."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from . import incidents, processes, setup_script, threads
from .pane import SUPERVISOR, Pane, TerminalClosedError
from .state import State
from .watchdog_files import HAS_WATCHDOG, LAST_USED, STOPPED_WHILE_IDLE

_LAST_START = "life"
_OWN_PROGRAMS = ("shellhand", "sshd", "sshd-session", "tmux: server")

_PERSISTENT_FOLDERS = os.environ.get("SHELLHAND_LASTING")  # Set only in a container or a pod.
_CONTAINER_MARKER = Path("/var/lib/shellhand-seen")  # This is in no persistent folder, so a new container lacks it.
_NEW_CONTAINER = (
    f"this is a new {os.environ.get('SHELLHAND_UNIT')}: its programs ended with the last one, and only the files in "
    f"{_PERSISTENT_FOLDERS} were kept"
)


def note_start(state: State) -> tuple[str, str]:
    """Notes a restart that ended programs. Returns an id that lasts until a reset, and an id for this start."""
    with state.locked():
        init = processes.look_up(1)
        start_id = init.identity if init else processes.BOOT_ID
        instance_id, last_start_id = state.read(_LAST_START) or (os.urandom(8).hex(), None)
        if start_id != last_start_id:
            is_new_container = _mark_container()
            if last_start_id and is_new_container:
                setup_script.forget(state)
                incidents.note_restart(state, _NEW_CONTAINER)
            elif last_start_id and not STOPPED_WHILE_IDLE.exists():
                incidents.note_restart(state, incidents.RESTARTED)
            with suppress(OSError):
                STOPPED_WHILE_IDLE.unlink()
            state.write(_LAST_START, [instance_id, start_id])
    note_use()
    return instance_id, start_id


def note_use() -> None:
    """Keeps the watchdog from taking the sandbox for idle."""
    if HAS_WATCHDOG:
        with suppress(OSError):
            LAST_USED.touch()


def prepare_idle_stop(state: State, _request: None) -> bool:
    """Returns whether nothing is running. If so, the next start will not be reported as a restart."""
    with state.locked():
        idle_pids = (1, _idle_shell_pid(state))
        is_idle = all(process.pid in idle_pids or process.name in _OWN_PROGRAMS for process in processes.Table().all)
        if is_idle:
            STOPPED_WHILE_IDLE.touch()
    return is_idle


def clear_state(state: State, _request: None) -> None:
    """Ends the terminal, and deletes what shellhand keeps here for the channel. Nothing else is touched."""
    with state.locked():
        table = processes.Table()
        terminal_supervisor = table.with_identities([state.read(SUPERVISOR) or ""])
        table.kill(table.trees(terminal_supervisor))
        folders = threads.folders_away_from_home(state)
        state.forget("")
        for thread, folder in folders.items():
            threads.note_lost_folder(state, thread, folder)


def _mark_container() -> bool:
    """Marks a container or a pod as seen. Returns True if it had no mark yet."""
    if not _PERSISTENT_FOLDERS or _CONTAINER_MARKER.exists():
        return False
    with suppress(OSError):
        _CONTAINER_MARKER.touch()
    return True


def _idle_shell_pid(state: State) -> int | None:
    """Returns the pid of the terminal's shell, if the terminal is at a prompt."""
    with suppress(TerminalClosedError):
        pane = Pane(state)
        if pane.at_prompt():
            return pane.shell_pid
    return None
