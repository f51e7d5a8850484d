"""A sandbox's life as seen from inside: its set-up, restarts, incidents, rest and reset."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import commands, processes, stop, threads
from .pane import Closed, Pane
from .state import State

# Shared with the warden, where there is one.
_INCIDENTS, _USED = Path("/dev/shm/shellhand-incidents"), Path("/dev/shm/shellhand-used")
_RESTED = Path.home() / ".local/state/shellhand/rested"
_HAS_WARDEN = os.path.exists("/run/shellhand/sshd_config")
_WARDEN_SECONDS = 0.35
_UNTOLD = "restarted"
_RESTARTED = "the sandbox was restarted, so its programs ended; the files in its home are kept"

_LASTING = os.environ.get("SHELLHAND_LASTING")  # A container's folders that outlast it.
_SEEN = Path("/var/lib/shellhand-seen")  # It is in none of those.
_NEW_SYSTEM = (
    f"this is a new {os.environ.get('SHELLHAND_UNIT')}: its programs ended with the last one, and only the files in "
    f"{_LASTING} were kept"
)


def begin(state: State) -> str:
    """Notes a restart that ended its programs. Returns a name that lasts until a reset, and one for this start."""
    with state.locked():
        first = processes.look_up(1)
        start = first.identity if first else processes.BOOT
        instance, last_start = state.read("life") or (os.urandom(8).hex(), None)
        if start != last_start:
            is_new_system = _take_in_system()
            if last_start and is_new_system:
                state.forget("setup")
                state.write(_UNTOLD, _NEW_SYSTEM)
            elif last_start and not _RESTED.exists():
                state.write(_UNTOLD, _RESTARTED)
            with suppress(OSError):
                _RESTED.unlink()
            state.write("life", [instance, start])
    note_use()
    return f"{instance}/{start}"


def has_receipt(state: State, action: str) -> dict[str, Any]:
    """Keys have one for each line."""
    return {"found": bool(state.names(action) or state.names(f"{action}-*"))}


def _take_in_system() -> bool:
    """Whether this is a container or a pod that shellhand is in for the first time."""
    if not _LASTING or _SEEN.exists():
        return False
    with suppress(OSError):
        _SEEN.touch()
    return True


def note_use() -> None:
    if _HAS_WARDEN:
        with suppress(OSError):
            _USED.touch()


def incidents(state: State, result: dict[str, Any]) -> list[str]:
    found = []
    if _HAS_WARDEN and result.get("status") == 128 + signal.SIGKILL and not _INCIDENTS.exists():
        time.sleep(_WARDEN_SECONDS)  # If the kernel killed it, the warden is about to notice.
    with suppress(OSError):
        if restarted := state.find(_UNTOLD):
            told = state.read(_UNTOLD)
            restarted.unlink()
            found.append(told if isinstance(told, str) else _RESTARTED)
        if _HAS_WARDEN:
            taken = _INCIDENTS.replace(_INCIDENTS.with_suffix(f".{os.getpid()}"))
            found += taken.read_text(errors="replace")[:4000].splitlines()
            taken.unlink()
    return found


def set_up(state: State, script: str, timeout: float) -> dict[str, Any]:
    """Once, unless it fails. Whoever asks meanwhile waits for the same run."""
    with state.locked():
        last = state.read("setup/run/result")
        if (last and last.get("status") != 0) or (
            not last and not processes.find(state.read("setup/run/supervisor") or "0")
        ):
            state.forget("setup")
    return commands.run(state, "setup/variables", "setup", "setup/run", f"set -e; {script}", timeout)


def stop_set_up(state: State) -> dict[str, Any]:
    return {} if state.read("setup/run/result") else stop.stop(state, "setup")


def prepare_to_rest(state: State) -> dict[str, Any]:
    with state.locked():
        shell = None
        with suppress(Closed):
            pane = Pane(state)
            shell = pane.shell_pid if pane.at_prompt() else None
        ours = ("shellhand", "sshd", "sshd-session", "tmux: server")
        is_idle = all(each.pid in (1, shell) or each.name in ours for each in processes.Table().all)
        if is_idle:
            _RESTED.touch()
    return {"is_idle": is_idle}


def forget_all(state: State) -> dict[str, Any]:
    """Ends the terminal, and deletes what shellhand keeps here for the channel. Nothing else is touched."""
    with state.locked():
        table = processes.Table()
        table.kill(table.trees(table.having([state.read("terminal/supervisor") or ""])))
        away = threads.away_from_home(state)
        state.forget("")
        for thread, folder in away.items():  # Or its next command would take the home folder for that one.
            state.write(f"{thread}.lost", folder)
    return {}
