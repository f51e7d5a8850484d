"""What has been found in a command so far, each finding placed in the script that it comes from."""

from dataclasses import dataclass, replace

from core.risk.programs import Run
from core.risk.verdict import Finding, Risk
from core.text.cutting import clip


@dataclass(frozen=True)
class Script:
    path: str
    text: str
    runs: tuple[tuple[str, ...], ...]  # The ways to name it in a `never_ask` rule.
    is_imported: bool = False


class Findings:
    def __init__(self) -> None:
        self.all: list[Finding] = []
        self.scripts: list[Script] = []  # Those that are being read.

    def note(self, run: Run, risk: Risk, reason: str) -> None:
        self.add(Finding(risk, f"{clip(run.name, 60)} {reason}".strip(), words_of(run)))

    def add(self, finding: Finding) -> None:
        self.all.append(self.placed(finding))

    def placed(self, finding: Finding) -> Finding:
        if not self.scripts:
            return finding
        inside = tuple(run for script in self.scripts for run in script.runs)
        return replace(finding, reason=f"in {clip(self.scripts[-1].path, 80)}: {finding.reason}", inside=inside)


def words_of(run: Run) -> tuple[str, ...]:
    return (run.name, *(word.text for word in run.words)) if run.name else ()
