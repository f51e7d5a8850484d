"""What git and the file system say of the places where a command acts."""

from __future__ import annotations

import hashlib
import os
import subprocess
from functools import lru_cache
from typing import Any

from .state import State

_MOST_COMPARED_BYTES = 50_000_000


def locate(_state: State, folders: list[str], paths: list[str]) -> dict[str, Any]:
    roots = (_git(os.path.expanduser(folder), "rev-parse", "--show-toplevel").strip() for folder in folders)
    return {
        "real_paths": {path: os.path.realpath(os.path.expanduser(path)) for path in (*folders, *paths)},
        "repositories": [_repository(root) for root in dict.fromkeys(roots) if root],
    }


def can_restore(path: str) -> bool:
    """Whether git has exactly these bytes. They are compared here, since `git diff` would run the project's filters."""
    folder, name = os.path.split(path)
    blob, size = _tracked_in(folder).get(name), os.path.getsize(path)
    if not blob or size > _MOST_COMPARED_BYTES:
        return False
    with open(path, "rb") as file:
        content = b"blob %d\0%s" % (size, file.read())
    return blob == hashlib.new("sha1" if len(blob) == 40 else "sha256", content).hexdigest()


def tracked_under(path: str) -> list[str]:
    """That file, or the files of that folder, as far as git tracks them."""
    folder, name = (path, ".") if os.path.isdir(path) else os.path.split(path)
    names = _git(folder, "--literal-pathspecs", "ls-files", "-z", "--", name).split("\0")
    return [os.path.join(os.path.realpath(folder), name) for name in names if name]


def _repository(root: str) -> dict[str, Any]:
    remotes = [line.split()[:2] for line in _git(root, "remote", "--verbose").splitlines() if line.endswith("(push)")]
    refs = _git(root, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads", "refs/tags")
    return {
        "root": root,
        "branch": _git(root, "symbolic-ref", "--quiet", "--short", "HEAD").strip(),
        "commit": _git(root, "rev-parse", "--quiet", "--verify", "HEAD").strip(),
        "remotes": dict(remotes),
        "refs": dict(line.split() for line in refs.splitlines()),
    }


@lru_cache(maxsize=None)  # Each request has a process of its own, so this never goes stale.
def _tracked_in(folder: str) -> dict[str, str]:
    entries = (entry.partition("\t") for entry in _git(folder, "ls-files", "--stage", "-z", ":(glob)*").split("\0"))
    return {name: facts.split()[1] for facts, _, name in entries if name}


def _git(folder: str, *arguments: str) -> str:
    """Empty if it fails, as it does outside a repository."""
    command = ["git", "-c", "core.fsmonitor=false", "-C", folder, *arguments]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace")
