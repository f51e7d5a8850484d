"""Collects what has happened to the sandbox, such as a restart or a limit reached, until the bot is told."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from .state import State
from .watchdog_files import HAS_WATCHDOG, INCIDENTS

RESTARTED = "the sandbox was restarted, so its programs ended; the files in its home are kept"

_RESTART_NOTICE = "restarted"
_WATCHDOG_DELAY_SECONDS = 0.35
_MAX_WATCHDOG_CHARACTERS = 4000


def note_restart(state: State, notice: str) -> None:
    state.write(_RESTART_NOTICE, notice)


def take(state: State, was_killed: bool) -> list[str]:
    """Returns the incidents that the bot has not been told of, and deletes them."""
    if HAS_WATCHDOG and was_killed and not INCIDENTS.exists():
        time.sleep(_WATCHDOG_DELAY_SECONDS)  # If the kernel killed the command, the watchdog is about to notice.
    found = []
    with suppress(OSError):
        notice_file = state.find(_RESTART_NOTICE)
        if notice_file:
            notice = state.read(_RESTART_NOTICE)
            notice_file.unlink()
            found.append(notice if isinstance(notice, str) else RESTARTED)
        if HAS_WATCHDOG:
            taken = INCIDENTS.replace(INCIDENTS.with_suffix(f".{os.getpid()}"))
            found += taken.read_text(errors="replace")[:_MAX_WATCHDOG_CHARACTERS].splitlines()
            taken.unlink()
    return found
