"""What the core needs from a sandbox for the team's own tools and know-how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Findings:
    """What repositories hold for an agent. Each maps a file's real path to the start of its text."""

    guides: Mapping[str, str]
    skills: Mapping[str, str]


class Pipe(Protocol):
    """The standard input and output of a program in the sandbox."""

    def write(self, data: bytes) -> None: ...

    async def read(self) -> bytes:
        """Returns nothing once the program has ended, or the connection has."""

    async def close(self) -> str:
        """Kills the program and its children. Returns the end of what it wrote to stderr."""


class Workspace(Protocol):
    """Its methods raise `SandboxError`."""

    async def find_guidance(self, thread: str, paths: Sequence[str], known: Sequence[str]) -> Findings:
        """Looks in the repositories around the thread's folder and these paths. `known` files are left out."""

    async def copy_skills(self, files: Mapping[str, Path]) -> str:
        """Has the skills' folder hold these files of the bot's machine, by relative path. Returns that folder."""

    async def open_pipe(self, command: str) -> Pipe:
        """Starts the command as a new thread's shell would. It belongs to no task."""
