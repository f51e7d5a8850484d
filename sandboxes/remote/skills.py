"""Keeps the copy of the team's skills in step with their folders on the bot's machine."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from .state import State
from .workspace_messages import SkillFile, SkillsReport, SkillsRequest

_COPIED = "skill-files"


def compare(state: State, request: SkillsRequest) -> SkillsReport:
    """Removes only what was once copied, so that whatever a skill has installed for itself stays."""
    folder = Path.home() / ".local/share/shellhand" / state.channel / "skills"
    wanted = [file.path for file in request.files]
    copied = state.read(_COPIED) or []
    for gone in set(copied) - set(wanted):
        with suppress(OSError):
            (folder / gone).unlink()
            os.removedirs((folder / gone).parent)  # A file may take an empty folder's name.
    if wanted != copied:
        state.write(_COPIED, wanted)
    stale = []
    for file in request.files:
        if _is_current(folder / file.path, file):
            (folder / file.path).chmod(0o755 if file.is_executable else 0o644)
        else:
            stale.append(file.path)
    return SkillsReport(str(folder), stale)


def _is_current(path: Path, file: SkillFile) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == file.sha256
