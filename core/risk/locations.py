"""What the sandbox says of the places where a command acts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Repository:
    root: str
    branch: str  # Empty on a detached head.
    commit: str  # Empty before the first.
    remotes: Mapping[str, str]  # Where each one's pushes go.
    refs: Mapping[str, str]  # The commit of each branch and tag.


@dataclass(frozen=True)
class Locations:
    real_paths: Mapping[str, str]  # With every link followed.
    repositories: Sequence[Repository]
