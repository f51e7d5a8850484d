"""Describes the host and a thread's folder, for the facts that a task opens with."""

from __future__ import annotations

import os
import pwd
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from .messages import Survey, ThreadRequest
from .state import State
from .threads import folder_of

_MAX_ENTRIES = 20
_MAX_ENTRIES_READ = 1000


def survey(state: State, request: ThreadRequest) -> Survey:
    folder = folder_of(state, request.thread)
    entries = _entries_of(folder)
    return Survey(_system(), _user(), folder, entries[:_MAX_ENTRIES], len(entries) > _MAX_ENTRIES)


def _system() -> str:
    kernel = os.uname()
    name = kernel.sysname
    with suppress(OSError):
        release = Path("/etc/os-release").read_text("utf-8", "replace")
        found = re.search(r'^PRETTY_NAME="?([^"\n]+)', release, re.MULTILINE)
        name = found[1] if found else name
    return f"{name}, {kernel.machine}"


def _user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"


def _entries_of(folder: str) -> list[str]:
    """Hidden names are left out, but for the one that marks a repository."""
    try:
        with os.scandir(folder) as listing:
            entries = list(islice(listing, _MAX_ENTRIES_READ))
        shown = [entry for entry in entries if entry.name == ".git" or not entry.name.startswith(".")]
        return sorted(entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in shown)
    except OSError:
        return []
