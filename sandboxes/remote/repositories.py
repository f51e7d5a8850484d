"""Asks git and the file system about the places where a command acts."""

from __future__ import annotations

import hashlib
import os
import subprocess
from functools import lru_cache

from .messages import LocateRequest, Locations, Repository
from .state import State

_MAX_COMPARED_BYTES = 50_000_000
_GIT_TIMEOUT_SECONDS = 10
_SHA1_HEX_DIGITS = 40


def locate(_state: State, request: LocateRequest) -> Locations:
    real_paths = {path: os.path.realpath(os.path.expanduser(path)) for path in (*request.folders, *request.paths)}
    roots = [_git(os.path.expanduser(folder), "rev-parse", "--show-toplevel").strip() for folder in request.folders]
    repositories = [_describe_repository(root) for root in dict.fromkeys(roots) if root]
    return Locations(real_paths, repositories)


def can_restore(path: str) -> bool:
    """Returns whether git has exactly this file's bytes.

    The hash is computed here, because `git diff` would run the project's filters.
    """
    folder, name = os.path.split(path)
    blob_id = _blob_ids(folder).get(name)
    size = os.path.getsize(path)
    if not blob_id or size > _MAX_COMPARED_BYTES:
        return False
    with open(path, "rb") as file:
        blob = b"blob %d\0%s" % (size, file.read())
    algorithm = "sha1" if len(blob_id) == _SHA1_HEX_DIGITS else "sha256"
    return blob_id == hashlib.new(algorithm, blob).hexdigest()


def tracked_files(path: str) -> list[str]:
    """Returns the files that git tracks at or under the path."""
    folder, pathspec = (path, ".") if os.path.isdir(path) else os.path.split(path)
    names = _git(folder, "--literal-pathspecs", "ls-files", "-z", "--", pathspec).split("\0")
    return [os.path.join(os.path.realpath(folder), name) for name in names if name]


def _describe_repository(root: str) -> Repository:
    remotes = [line.split()[:2] for line in _git(root, "remote", "--verbose").splitlines() if line.endswith("(push)")]
    refs = _git(root, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads", "refs/tags")
    return Repository(
        root=root,
        branch=_git(root, "symbolic-ref", "--quiet", "--short", "HEAD").strip(),
        commit=_git(root, "rev-parse", "--quiet", "--verify", "HEAD").strip(),
        remotes=dict(remotes),
        refs=dict(line.split() for line in refs.splitlines()),
    )


@lru_cache(maxsize=None)  # A worker ends after each call that uses this, so it never goes stale.
def _blob_ids(folder: str) -> dict[str, str]:
    """Returns the blob that git's index holds for each file directly in the folder."""
    blob_ids = {}
    for entry in _git(folder, "ls-files", "--stage", "-z", ":(glob)*").split("\0"):
        details, _, name = entry.partition("\t")
        if name:
            blob_ids[name] = details.split()[1]
    return blob_ids


def _git(folder: str, *arguments: str) -> str:
    """Returns git's output, or an empty string if git fails, as it does outside a repository."""
    command = ["git", "-c", "core.fsmonitor=false", "-C", folder, *arguments]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_TIMEOUT_SECONDS)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace")
