"""Collects the findings of a command, and labels each finding with the script that it comes from."""

from dataclasses import dataclass, replace

from core.risk.invocation import Invocation
from core.risk.verdict import Finding, Risk
from core.text.cutting import clip


@dataclass(frozen=True)
class Script:
    path: str
    text: str
    argvs: tuple[tuple[str, ...], ...]  # A `never_ask` rule can name the script by any of these command lines.
    is_imported: bool = False


class Findings:
    def __init__(self) -> None:
        self.all: list[Finding] = []
        self.open_scripts: list[Script] = []  # These are being read now. The innermost is last.

    def note(self, call: Invocation, risk: Risk, reason: str) -> None:
        """Adds a finding whose reason starts with the program's name."""
        self.add(Finding(risk, f"{clip(call.name, 60)} {reason}".strip(), call.argv))

    def add(self, finding: Finding) -> None:
        self.all.append(self.with_origin(finding))

    def with_origin(self, finding: Finding) -> Finding:
        """Returns the finding labelled with the scripts that are being read."""
        if not self.open_scripts:
            return finding
        inside = tuple(argv for script in self.open_scripts for argv in script.argvs)
        path = clip(self.open_scripts[-1].path, 80)
        return replace(finding, reason=f"in {path}: {finding.reason}", inside=inside)
