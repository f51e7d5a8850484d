"""The risk gate: nothing runs until it is logged as cleared, by its class or by people."""

import asyncio
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from core.agent import stray_masks
from core.agent.scene import Scene, scene_of
from core.events import ApprovalRequested, Cleared, FolderGone
from core.ports.sandbox import Sandbox
from core.risk import policy
from core.risk.judge import Judgement, judge
from core.risk.scripts import ShellContext
from core.risk.submission import Submission
from core.risk.verdict import Finding
from core.risk.words import UNKNOWN
from core.settings.channel_settings import ChannelSettings
from core.text.cutting import clip
from core.text.masking.masker import Masker
from core.thread.approval import Approval
from core.thread.log import Log, Task
from core.tools.base import AwaitingApprovalError, NotAllowedError

_MOST_LOOKS = 8  # Scripts that run scripts that run scripts.
_NO_CODE = ("query", "reset")
_MOST_FILES = 200
_NO_RETRY = "Don't try the same action again, in any form. Find another way, or say what you need."
_HAS_CHANGED = (
    "the line, its folder, a variable, the repository or a script has changed since it was approved. "
    "If it is still right, ask for it again."
)
_SETS_A_VARIABLE = re.compile(r"(?m)(?:^|[;&]|export)\s*\w+=")


class TaskGate:
    def __init__(self, log: Log, task: Task, sandbox: Sandbox, settings: ChannelSettings, masker: Masker) -> None:
        self._log, self._task, self._sandbox, self._settings, self._masker = log, task, sandbox, settings, masker
        self._thread = log.thread.main.id

    async def clear(self, action: Submission | None, *, thought: str, part: int, terminal: ShellContext) -> None:
        if cleared := await self.clearance(action, thought, part, terminal):
            await self._log.append(cleared)

    async def clearance(
        self, action: Submission | None, thought: str, part: int = 0, terminal: ShellContext | None = None
    ) -> Cleared | None:
        """For the caller to log before it runs. None if there is nothing to clear.

        A typed line runs in the terminal's folder and with its variables, and anything else in the thread's.
        """
        approval = self._task.approval if self._task.approval and self._task.approval.request.part == part else None
        if approval and approval.decision and approval.decision.outcome != "approved":
            raise NotAllowedError("denied." if self._task.is_by_hand else _denial(approval))
        if not action and not approval:
            return None
        action = action or Submission("")
        judgement, known = await self._judge(action, terminal)
        if not terminal:
            await self._check_folder(action, judgement, known)
        await self._check_for_masks(action, judgement)
        files_at_risk = await self._add_losses(judgement)
        concerns = self._concerns(action, judgement)
        if approval or concerns:
            scene = await scene_of(action, judgement, known, files_at_risk, self._sandbox)
            if not approval:
                await self._log.append(self._request(action, concerns, judgement.runs, thought, part, scene))
                raise AwaitingApprovalError
            if not scene.matches(approval.request.fingerprint):
                raise NotAllowedError(_HAS_CHANGED)
        verdict = approval.request if approval else judgement.verdict
        seq = approval.request.seq if approval else None
        tool = self._task.calls[0].name
        return Cleared(tool=tool, subject=action.text, risk=verdict.risk, reason=verdict.reason, approval=seq)

    def check_keys(self, keys: str) -> None:
        """They may go into an editor, where no line of theirs is judged."""
        if stray_masks.would_write_a_mask(keys.replace("\\n", "\n"), [], [], self._log.events, self._masker):
            raise NotAllowedError(stray_masks.REFUSAL)

    async def _judge(self, action: Submission, terminal: ShellContext | None) -> tuple[Judgement, ShellContext]:
        if action.language in _NO_CODE:
            finding = (
                Finding("risky", action.doubt, (action.text,))
                if action.doubt
                else Finding("read", "only searches the web")
            )
            return Judgement([finding], [], set()), ShellContext("")
        known = terminal or await self._sandbox.inspect(self._thread, [])
        doubt = action.doubt
        for _ in range(_MOST_LOOKS):
            judgement = await asyncio.to_thread(judge, action.text, known, action.language)
            if not judgement.wanted:
                break
            more = await self._sandbox.inspect(self._thread, sorted(judgement.wanted)[:_MOST_FILES])
            known = replace(known, files={**known.files, **more.files})
        else:
            doubt = "it runs too many scripts to read beforehand"
        if doubt:
            judgement.findings.insert(0, Finding("risky", doubt, (action.text,)))
        return judgement, known

    async def _check_folder(self, action: Submission, judgement: Judgement, known: ShellContext) -> None:
        """What was meant for a folder that is gone must not change the home folder instead."""
        is_on_a_file = action.language.endswith("path")
        if action.language in _NO_CODE or (is_on_a_file and action.text.startswith(("/", "~"))):
            return
        if known.gone_folder:
            await self._log.append_to_main(FolderGone(folder=known.gone_folder, home=known.folder))
        if judgement.verdict.risk == "read" and not is_on_a_file:
            return
        if known.gone_folder:
            await self._sandbox.reset_folder(self._thread)
        if known.gone_folder or self._task.lost_its_folder > self._task.saw:
            gone = known.gone_folder or "the thread's folder"
            raise NotAllowedError(f"{gone} is gone. The next step starts in {known.folder}, so check its paths first.")

    async def _check_for_masks(self, action: Submission, judgement: Judgement) -> None:
        text = action.text if action.content is None else action.content
        is_read_only = judgement.verdict.risk == "read" and not _SETS_A_VARIABLE.search(text)
        if is_read_only or not stray_masks.has_mask(text):
            return
        files = (await self._sandbox.inspect(self._thread, [*judgement.changed][:_MOST_FILES])).files
        kept = [file.text for path, file in files.items() if not judgement.changed[path]]
        replaced = [file.text for path, file in files.items() if judgement.changed[path]]
        if await asyncio.to_thread(
            stray_masks.would_write_a_mask, text, kept, replaced, self._log.events, self._masker
        ):
            raise NotAllowedError(stray_masks.REFUSAL)

    async def _add_losses(self, judgement: Judgement) -> list[str]:
        """On a team's own host, a file may be someone's only copy. Returns those that would go."""
        losses = judgement.losses if self._sandbox.is_team_host else []
        targets = list(dict.fromkeys(loss.target for loss in losses if loss.target))
        found = await self._sandbox.files_at_risk(self._thread, targets) if targets else []
        files = dict(zip(targets, found, strict=True))
        for loss in losses:
            if not loss.target:
                what = "a file whose name or folder can't be known beforehand"
            elif file := files[loss.target]:
                what = f"{clip(file, 200)}, which this thread did not make and git can't restore"
            else:
                continue
            judgement.findings.append(replace(loss.finding, reason=f"{loss.finding.reason} {what}"))
        return sorted(set(filter(None, found)))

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
        scene: Scene,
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
            sandbox=scene.sandbox,
            folder=scene.real_paths.get(scene.folder),
            repositories=scene.repository_lines,
            variables=tuple(clip(self._masker.hide(line), 1000) for line in scene.variable_lines),
            approvers=self._settings.who_approves,
            needed=self._settings.approvals,
            expires_at=datetime.now(UTC) + timedelta(seconds=self._settings.approval_timeout),
            part=part,
            concerns=tuple(sorted(parts)),
            fingerprint=scene.fingerprint,
        )


def _denial(approval: Approval) -> str:
    assert approval.decision
    remarks = [f"{message.author.name} wrote: {clip(message.text, 500)!r}." for message in approval.remarks[-3:]]
    if who := " and ".join(person.name for person in approval.decision.by):
        return " ".join([f"denied by {who}.", *remarks, _NO_RETRY])
    advice = "Nobody said no, so you may ask for it again when a person tells you to."
    return " ".join(["denied, because nobody approved it in time.", *remarks, advice])
