"""Expands what a command would write or remove into the paths of actual files."""

from __future__ import annotations

import glob
import os
import re
import time
from typing import Iterator

from .messages import Target
from .repositories import tracked_files


def affected_files(target: Target) -> Iterator[str]:
    for path in expand(target.pattern):
        if target.only_tracked:
            yield from tracked_files(path)
        elif target.sources and os.path.isdir(path):
            for pattern in target.sources:
                for source in expand(pattern):
                    for destination in _copy_destinations(source, path):
                        yield _resolve(destination, target.follows_links)
        else:
            yield _resolve(path, target.follows_links)


def fill_in_dates(pattern: str) -> str:
    """Puts the current date where the gate left a format of `date`, which it marks with a byte of 1 on each side."""
    return re.sub("\1(.*?)\1", lambda match: time.strftime(match[1]), pattern)


def _resolve(path: str, follows_links: bool) -> str:
    if follows_links:
        return os.path.realpath(path)
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def _copy_destinations(source: str, folder: str) -> Iterator[str]:
    """Yields where a file, or each file of a folder, would land in `folder`. `x/.` stands for all that is in x."""
    destination = os.path.normpath(os.path.join(folder, os.path.basename(source)))
    yield destination
    if not os.path.isdir(destination):
        return
    for parent, _, names in os.walk(source):
        relative_parent = os.path.relpath(parent, source)
        for name in names:
            yield os.path.normpath(os.path.join(destination, relative_parent, name))


def expand(pattern: str) -> list[str]:
    """Expands a pattern as the shell does: a pattern that matches nothing stands for itself."""
    pattern = fill_in_dates(pattern)
    if pattern == "~" or pattern.startswith("~/"):
        matches = glob.glob(glob.escape(os.path.expanduser("~")) + pattern[1:])
    else:
        matches = glob.glob(pattern)
    return matches or [os.path.expanduser(pattern)]
