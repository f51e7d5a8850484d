"""Writes the request on an approval card, and tells the model about a card that was denied."""

import re
from dataclasses import dataclass

from core.agent.gate.kinds import kinds_of
from core.agent.gate.scope import ApprovalScope
from core.events import ApprovalRequested
from core.risk.judge import Judgement
from core.risk.submission import Submission
from core.risk.verdict import Finding
from core.risk.words import UNKNOWN
from core.settings.channel_settings import ChannelSettings
from core.text.cutting import clip
from core.text.masking.masker import Masker
from core.thread.approval import Approval
from core.thread.card_terms import card_terms
from core.thread.task import Task
from core.tools.base import NotAllowedError

_MAX_REASONS = 3
_MAX_LINE_LENGTH = 120
_NO_RETRY = "Don't try the same action again, in any form. Find another way, or say what you need."


@dataclass(frozen=True)
class Draft:
    """What the gate has found about an action that needs approval."""

    tool: str
    thought: str
    submission: Submission
    part: int
    concerns: list[Finding]
    concerning_parts: set[str]
    scope: ApprovalScope

    def as_request(self, task: Task, settings: ChannelSettings, masker: Masker) -> ApprovalRequested:
        scope = self.scope
        return ApprovalRequested(
            tool=self.tool,
            thought=self.thought,
            subject=self.submission.whole,
            risk=self.concerns[0].risk,
            reason=self._reason(masker),
            typed_into=self.submission.typed_into,
            sandbox=scope.sandbox,
            folder=scope.real_paths.get(scope.folder),
            repositories=scope.repository_lines,
            variables=tuple(clip(masker.hide(line), 1000) for line in scope.variable_lines),
            definitions=tuple(clip(masker.hide(used.on_one_line), 1000) for used in scope.definitions),
            **card_terms(task.question, settings),
            part=self.part,
            concerns=tuple(sorted(self.concerning_parts)),
            kinds=() if task.question.call else kinds_of(self.concerns),
            fingerprint=scope.fingerprint,
        )

    def _reason(self, masker: Masker) -> str:
        lines: dict[str, str] = {}  # Each reason has the first line that caused it.
        for finding in self.concerns:
            lines.setdefault(finding.reason, finding.line)
        reasons = list(lines)
        shown = [self._pointer_to(lines[reason], masker) + reason for reason in reasons[:_MAX_REASONS]]
        if len(reasons) > _MAX_REASONS:
            shown.append(f"and {len(reasons) - _MAX_REASONS} more")
        return "; ".join(shown)

    def _pointer_to(self, line: str, masker: Masker) -> str:
        """Quotes the line, unless people can see it at a glance."""
        text = self.submission.text.strip()
        is_short = "\n" not in text and len(text) <= _MAX_LINE_LENGTH
        if not line or (is_short and line in text):
            return ""
        start = line.partition("\n")[0]
        numbers = [number for number, each in enumerate(self.submission.text.split("\n"), 1) if start in each]
        where = f" (line {numbers[0]})" if len(numbers) == 1 and "\n" in text else ""
        joined = re.sub(r" *\\\n\s*", " ", masker.hide(line))
        return f"`{clip(joined, _MAX_LINE_LENGTH)}`{where}: "


def concerning_parts(concerns: list[Finding], judgement: Judgement) -> set[str]:
    """Actions are compared by these parts, so that no wrapper or other tool makes a denied action a new one."""
    parts = {" ".join(finding.words) for finding in concerns}
    if any(_depends_on_its_input(finding) for finding in concerns):
        parts |= {" ".join(run) for run in judgement.runs}
    return parts


def _depends_on_its_input(finding: Finding) -> bool:
    """What `| sh` and `xargs rm` do depends on what they are fed."""
    return len(finding.words) == 1 or UNKNOWN.text in finding.words or "{}" in finding.words


def refuse_if_denied(parts: set[str], task: Task) -> None:
    if any(denied <= parts for denied in task.denied_concerns):
        raise NotAllowedError(f"denied already in this task. {_NO_RETRY}")


def standing_approval_for(concerns: list[Finding], task: Task) -> int | None:
    """Returns the latest of the approvals that cover the concerns between them."""
    ids = [task.standing_approvals.get(kind, 0) for kind in kinds_of(concerns)]
    return max(ids) if ids and all(ids) else None


def explain_denial(approval: Approval) -> str:
    assert approval.decision
    if approval.decision.by:
        return f"{approval.denial} {_NO_RETRY}"
    return f"{approval.denial} Nobody said no, so you may ask for it again when a person tells you to."
