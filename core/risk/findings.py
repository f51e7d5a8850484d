"""Collects the findings of a command, and labels each finding with the script and the line that it comes from."""

from collections.abc import Iterator
from contextlib import contextmanager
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
        self._line = ""

    @contextmanager
    def at_line(self, line: str, code: str) -> Iterator[None]:
        """Labels findings with this line of `code`. If that is a one-liner, the line that runs it says more."""
        outer_line = self._line
        if line and (not outer_line or "\n" in code):
            self._line = line
        yield
        self._line = outer_line

    def note(self, call: Invocation, risk: Risk, reason: str) -> None:
        """Adds a finding whose reason starts with the program's name."""
        self.add(Finding(risk, f"{clip(call.name, 60)} {reason}".strip(), call.argv))

    def add(self, finding: Finding) -> None:
        self.all.append(self.with_origin(finding))

    def with_origin(self, finding: Finding) -> Finding:
        """Returns the finding labelled with the line and the scripts that are being read."""
        finding = replace(finding, line=self._line)
        if not self.open_scripts:
            return finding
        inside = tuple(argv for script in self.open_scripts for argv in script.argvs)
        path = clip(self.open_scripts[-1].path, 80)
        return replace(finding, reason=f"in {path}: {finding.reason}", inside=inside)
