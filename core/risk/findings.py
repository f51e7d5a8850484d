"""Collects the findings of a command, and labels each finding with the script and the line that it comes from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from core.risk.invocation import Invocation
from core.risk.verdict import Finding, Risk, Sweep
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
        self._may_run_elsewhere = False

    @contextmanager
    def elsewhere(self) -> Iterator[None]:
        """What is found meanwhile may run on another machine, so its risk is never only to this one."""
        before, self._may_run_elsewhere = self._may_run_elsewhere, True
        yield
        self._may_run_elsewhere = before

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

    def note_inside(self, call: Invocation, reason: str) -> None:
        """Adds a finding that is risky only to the machine that it runs on."""
        self.add(Finding("risky", f"{clip(call.name, 60)} {reason}", call.argv, stays_inside=True))

    def note_sweep(self, call: Invocation, reason: str, sweeps: tuple[Sweep, ...]) -> None:
        """Adds a finding that is risky only to files. With no `sweeps`, it is not known to which."""
        self.add(Finding("risky", f"{clip(call.name, 60)} {reason}", call.argv, sweeps=sweeps))

    def add(self, finding: Finding) -> None:
        self.all.append(self.with_origin(finding))

    def with_origin(self, finding: Finding) -> Finding:
        """Returns the finding labelled with the line and the scripts that are being read."""
        finding = replace(finding, line=self._line)
        if self._may_run_elsewhere:
            finding = replace(finding, stays_inside=False, sweeps=(), may_run_elsewhere=True)
        if not self.open_scripts:
            return finding
        inside = tuple(argv for script in self.open_scripts for argv in script.argvs)
        path = clip(self.open_scripts[-1].path, 80)
        return replace(finding, reason=f"in {path}: {finding.reason}", inside=inside)
