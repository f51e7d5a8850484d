"""Finds what repositories hold for an agent: their AGENTS.md files and their skills."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from .state import State
from .threads import folder_of
from .workspace_messages import Guidance, GuidanceRequest

_GUIDE_NAMES = ("AGENTS.md", "CLAUDE.md")
_SKILL_PATTERNS = (".agents/skills/*/SKILL.md", ".claude/skills/*/SKILL.md")
_MAX_SKILLS = 100
_GUIDE_CHARACTERS = 40_000
_SKILL_CHARACTERS = 8000  # Only its front matter is needed.


def find(state: State, request: GuidanceRequest) -> Guidance:
    here = Path(os.path.realpath(folder_of(state, request.thread)))
    found = Guidance({}, {})
    for path in (".", *request.paths):
        with suppress(OSError, ValueError):  # These are any words of a command.
            place = Path(os.path.realpath(here / os.path.expanduser(path)))
            root = _repository_around(place) if place.exists() else None
            if root or place == here:
                _look_in(root or here, place, request, found)
    return found


def _repository_around(place: Path) -> Path | None:
    return next((folder for folder in (place, *place.parents) if (folder / ".git").exists()), None)


def _look_in(root: Path, place: Path, request: GuidanceRequest, found: Guidance) -> None:
    """The guide that is nearest to the place comes last, since it wins."""
    way_down = [folder for folder in (*reversed(place.parents), place) if folder == root or root in folder.parents]
    for folder in way_down:
        guides = _within(root, [folder / name for name in _GUIDE_NAMES])
        _read_into(found.guides, guides[:1], request, _GUIDE_CHARACTERS)
    skills = [file for pattern in _SKILL_PATTERNS for file in sorted(root.glob(pattern))]
    _read_into(found.skills, _within(root, skills[:_MAX_SKILLS]), request, _SKILL_CHARACTERS)


def _within(root: Path, files: list[Path]) -> list[Path]:
    """These are read with no gate, so a link must not lead to a key outside the repository, or into its settings."""
    real = [Path(os.path.realpath(file)) for file in files if file.is_file()]
    return [file for file in real if root in file.parents and file.suffix.lower() == ".md"]


def _read_into(texts: dict[str, str], files: list[Path], request: GuidanceRequest, limit: int) -> None:
    for file in files:
        if str(file) not in texts and str(file) not in request.known:
            with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as text:
                texts[str(file)] = text.read(limit)
