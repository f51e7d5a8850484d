from dataclasses import dataclass
from typing import Literal

Risk = Literal["read", "write", "risky"]
RANK: dict[Risk, int] = {"read": 0, "write": 1, "risky": 2}


@dataclass(frozen=True)
class Finding:
    """What one part of a command does."""

    risk: Risk
    reason: str
    words: tuple[str, ...] = ()  # The part itself, with its wrappers taken off.
    inside: tuple[tuple[str, ...], ...] = ()  # The runs of the scripts that it stands in.
    path: str | None = None  # The file that makes it risky, if its program alone does not.


NOTHING = Finding("read", "only looks")


def worst(findings: list[Finding]) -> Finding:
    return max(findings, key=lambda finding: RANK[finding.risk], default=NOTHING)
