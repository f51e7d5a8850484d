"""The risk gate: nothing runs until it is logged as cleared, by its class or by people."""

import asyncio
import hashlib
from datetime import UTC, datetime, timedelta

from core.approval import Approval
from core.channels import ChannelSettings
from core.events import ApprovalRequested, Cleared
from core.log import Log, Task
from core.ports import Sandbox
from core.risk import policy
from core.risk.judge import Judgement, judge
from core.risk.scripts import Surroundings
from core.risk.typed import Submission
from core.risk.verdict import Finding
from core.risk.words import UNKNOWN
from core.text import clip
from core.tools.base import AwaitingApprovalError, NotAllowedError

_MOST_LOOKS = 8  # Scripts that run scripts that run scripts.
_NO_CODE = ("query", "reset")
_MOST_FILES = 200
_NO_RETRY = "Don't try the same action again, in any form. Find another way, or say what you need."


class TaskGate:
    def __init__(self, log: Log, task: Task, sandbox: Sandbox, settings: ChannelSettings) -> None:
        self._log, self._task, self._sandbox, self._settings = log, task, sandbox, settings

    async def clear(self, action: Submission | None, *, thought: str, part: int, folder: str) -> None:
        if cleared := await self.clearance(action, thought, part, folder):
            await self._log.append(cleared)

    async def clearance(
        self, action: Submission | None, thought: str, part: int = 0, folder: str | None = None
    ) -> Cleared | None:
        """For the caller to log before it runs. None if there is nothing to clear. With no folder, the thread's."""
        approval = self._task.approval if self._task.approval and self._task.approval.request.part == part else None
        if approval and approval.decision and approval.decision.outcome != "approved":
            raise NotAllowedError("denied." if self._task.is_by_hand else _denial(approval))
        if not action and not approval:
            return None
        action = action or Submission("")
        judgement, surroundings = await self._judge(action, folder)
        fingerprint = hashlib.sha256(ascii((action.text, surroundings)).encode()).hexdigest()
        if approval and approval.request.fingerprint != fingerprint:
            raise NotAllowedError("the line, its folder or a script has changed since it was approved.")
        if not approval and (concerns := self._concerns(action, judgement)):
            await self._log.append(self._request(action, concerns, judgement.runs, thought, part, fingerprint))
            raise AwaitingApprovalError
        verdict = approval.request if approval else judgement.verdict
        seq = approval.request.seq if approval else None
        tool = self._task.calls[0].name
        return Cleared(tool=tool, subject=action.text, risk=verdict.risk, reason=verdict.reason, approval=seq)

    async def _judge(self, action: Submission, folder: str | None) -> tuple[Judgement, Surroundings]:
        if action.language in _NO_CODE:
            finding = (
                Finding("risky", action.doubt, (action.text,))
                if action.doubt
                else Finding("read", "only searches the web")
            )
            return Judgement([finding], [], set()), Surroundings("")
        known = Surroundings(folder or (await self._sandbox.look(self._log.thread.main.id, [])).folder)
        doubt = action.doubt
        for _ in range(_MOST_LOOKS):
            judgement = await asyncio.to_thread(judge, action.text, known, action.language)
            if not judgement.wanted:
                break
            more = await self._sandbox.look(self._log.thread.main.id, sorted(judgement.wanted)[:_MOST_FILES])
            known = Surroundings(known.folder, {**known.files, **more.files})
        else:
            doubt = "it runs too many scripts to read beforehand"
        if doubt:
            judgement.findings.insert(0, Finding("risky", doubt, (action.text,)))
        return judgement, known

    def _concerns(self, action: Submission, judgement: Judgement) -> list[Finding]:
        settings = self._settings
        if action.language == "reset" and self._log.thread.platform != "console":  # The files are the whole team's.
            return judgement.findings
        return policy.concerns(judgement, settings.ask, settings.always_ask, settings.never_ask)

    def _request(
        self,
        action: Submission,
        concerns: list[Finding],
        runs: list[tuple[str, ...]],
        thought: str,
        part: int,
        fingerprint: str,
    ) -> ApprovalRequested:
        # Compared by their parts, so that no wrapper or other tool makes a denied action a new one.
        parts = {" ".join(finding.words) for finding in concerns}
        if any(len(finding.words) == 1 or {UNKNOWN.text, "{}"} & set(finding.words) for finding in concerns):
            parts |= {" ".join(run) for run in runs}  # `| sh` and `xargs rm` are what they are fed.
        if any(denied <= parts for denied in self._task.denied):
            raise NotAllowedError(f"denied already in this task. {_NO_RETRY}")
        reasons = list(dict.fromkeys(finding.reason for finding in concerns))
        more = f"; and {len(reasons) - 3} more" if len(reasons) > 3 else ""
        return ApprovalRequested(
            tool=self._task.calls[0].name,
            thought=thought,
            subject=action.whole,
            risk=concerns[0].risk,
            reason="; ".join(reasons[:3]) + more,
            typed_into=action.typed_into,
            sandbox=self._sandbox.name,
            approvers=self._settings.who_approves,
            needed=self._settings.approvals,
            expires_at=datetime.now(UTC) + timedelta(seconds=self._settings.approval_timeout),
            part=part,
            concerns=tuple(sorted(parts)),
            fingerprint=fingerprint,
        )


def _denial(approval: Approval) -> str:
    assert approval.decision
    who = " and ".join(person.name for person in approval.decision.by)
    verdict = f"denied by {who}." if who else "denied, because nobody approved it in time."
    remarks = [f"{message.author.name} wrote: {clip(message.text, 500)!r}." for message in approval.remarks[-3:]]
    return " ".join([verdict, *remarks, _NO_RETRY])
