"""The three classes of risk, and the findings that give each part of a command its class."""

from dataclasses import dataclass
from typing import Literal

Risk = Literal["read", "write", "risky"]
RANK: dict[Risk, int] = {"read": 0, "write": 1, "risky": 2}
Ports = tuple[int | None, ...]  # None stands for a port that can't be known.
MAX_LINE_LENGTH = 1000  # No more of a finding's line is kept.


@dataclass(frozen=True)
class Sweep:
    """A command may remove or replace all that is at this glob pattern."""

    pattern: str
    is_work_tree: bool = False  # It stands for the files of the repository around it, without any history.


@dataclass(frozen=True)
class Finding:
    """A finding says what one part of a command does."""

    risk: Risk
    reason: str
    words: tuple[str, ...] = ()  # This is the part itself, without wrappers such as sudo.
    inside: tuple[tuple[str, ...], ...] = ()  # These command lines started the scripts that contain the part.
    path: str | None = None  # This is set when a file makes the part risky, and its program alone would not.
    line: str = ""  # This is the part as it was written, or the line of code that holds it.
    stays_inside: bool = False  # The part is risky only to the machine that it runs on.
    sweeps: tuple[Sweep, ...] = ()  # It is risky only to these files.
    may_run_elsewhere: bool = False  # A wrapper such as `docker exec` runs it.
    client: tuple[str, ...] = ()  # The part is a query, and this is the rest of its client's command line.
    is_always_asked: bool = False  # The channel's `always_ask` names the part.
    local_ports: Ports = ()  # The part is a request that goes only to these ports of `localhost`.


def worst(findings: list[Finding]) -> Finding:
    """Returns the first finding of the highest class."""
    return max(findings, key=lambda finding: RANK[finding.risk], default=Finding("read", "only looks"))
