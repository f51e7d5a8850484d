"""The requests and replies about skills, a repository's guides, and the variables for an MCP server."""

from typing import Dict, NamedTuple, Sequence


class GuidanceRequest(NamedTuple):
    thread: str
    paths: Sequence[str]
    known: Sequence[str]


class Guidance(NamedTuple):
    guides: Dict[str, str]
    skills: Dict[str, str]


class SkillFile(NamedTuple):
    path: str
    sha256: str
    is_executable: bool


class SkillsRequest(NamedTuple):
    files: Sequence[SkillFile]


class SkillsReport(NamedTuple):
    folder: str
    stale: Sequence[str]  # These files are missing, or differ.


class Environment(NamedTuple):
    variables: Dict[str, str]
