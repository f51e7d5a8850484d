"""What the sandbox reports about the folders and repositories in which a command acts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Repository:
    root: str
    branch: str  # This is empty on a detached head.
    commit: str  # This is empty before the first commit.
    remotes: Mapping[str, str]  # This maps each remote to the address that its pushes go to.
    refs: Mapping[str, str]  # This maps each branch and tag to its commit.


@dataclass(frozen=True)
class Locations:
    real_paths: Mapping[str, str]  # This maps each path to where it leads once every link is followed.
    repositories: Sequence[Repository]
