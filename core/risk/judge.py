"""Works out everything that a command would run, and what each part would do."""

from dataclasses import dataclass, field

from core.risk.budget import MAX_CPU_SECONDS, Budget, OverBudgetError
from core.risk.definitions import Definition
from core.risk.invocation import NO_PROGRAM
from core.risk.losses import Loss
from core.risk.scripts import ShellContext
from core.risk.verdict import Finding, worst
from core.risk.walker import Walker
from core.risk.words import Word


@dataclass(frozen=True)
class Judgement:
    findings: list[Finding]
    # These are the command lines of all programs, both wrappers such as sudo and the programs that they wrap.
    runs: list[tuple[str, ...]]
    # Fetch these files from the sandbox and judge again. The judgement is final only when there are none.
    wanted: set[str]
    # A loss is risky if its file turns out to be someone's work.
    losses: list[Loss] = field(default_factory=list)
    # The command names and writes these files. The value is true if the file's old content is replaced.
    changed: dict[str, bool] = field(default_factory=dict)
    # The command may run in any of these folders. The likeliest comes first.
    folders: list[str] = field(default_factory=list)
    # The command calls these functions and aliases, which were defined before it.
    definitions: list[Definition] = field(default_factory=list)

    @property
    def verdict(self) -> Finding:
        return worst(self.findings)


def judge(
    text: str, context: ShellContext | None = None, language: str = "shell", cpu_seconds: float = MAX_CPU_SECONDS
) -> Judgement:
    """With no `context`, there is no sandbox to ask, so only scripts that the command itself writes are read."""
    walker = Walker(context, Budget(cpu_seconds))
    try:
        walker.judge_code(NO_PROGRAM, language, Word(text))
    except (OverBudgetError, RecursionError):
        walker.findings.all.append(Finding("risky", "it is too long or too deeply nested to read beforehand", (text,)))
    return Judgement(
        findings=walker.findings.all,
        runs=walker.runs,
        wanted=walker.files.wanted,
        losses=walker.disk.losses,
        changed=walker.disk.changed,
        folders=walker.disk.folders,
        definitions=walker.definitions.used,
    )
