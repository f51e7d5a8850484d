"""Nothing runs until it is logged as cleared, by its class of risk or by people."""

import asyncio
import re

import structlog

from core.agent.gate import cards, reach, stray_masks
from core.agent.gate.judging import MAX_FILES, judge_in_sandbox, judge_with, spare_own_localhost, weigh_losses
from core.agent.gate.scope import ApprovalScope, find_scope
from core.agent.runtime import Runtime
from core.errors import SandboxError
from core.events import Cleared, FolderGone
from core.ports.undo import Reach
from core.risk import policy
from core.risk.judge import Judgement
from core.risk.scripts import ShellContext
from core.risk.submission import Submission
from core.risk.verdict import Finding
from core.thread.approval import Approval
from core.thread.task import Task
from core.tools.base import AwaitingApprovalError, NotAllowedError
from core.values import ThreadKind

logger = structlog.get_logger()

_HAS_CHANGED = (
    "the line, its folder, a variable, a function, the repository or a script has changed since it was approved. "
    "If it is still right, ask for it again."
)
_SETS_A_VARIABLE = re.compile(r"(?m)(?:^|[;&]|export)\s*\w+=")


class TaskGate:
    def __init__(self, runtime: Runtime, task: Task) -> None:
        self._runtime = runtime
        self._task = task
        self._sandbox = runtime.sandbox
        self._masker = runtime.services.logs.masker
        self._conversation = runtime.thread.main  # A manual command runs in its conversation's folder.

    async def check(
        self, submission: Submission | None, thought: str, part: int = 0, terminal: ShellContext | None = None
    ) -> Cleared | None:
        """Returns the event that the caller must log before the action runs, or None if there is nothing to clear.

        Raises `AwaitingApprovalError` once it has asked people, and `NotAllowedError` if the action may not run.
        A typed line runs in the terminal's folder and with its variables, and anything else in the thread's.
        Keys may submit several lines, and `part` is the index of this one.
        """
        approval = self._approval_for(part)
        if not submission and not approval:
            return None
        submission = submission or Submission("")  # The approved line is gone, so its fingerprint won't match.

        judgement, shell = await judge_in_sandbox(submission, self._sandbox, self._conversation.id, terminal)
        if not terminal:
            await self._check_folder(submission, judgement, shell)
        is_in_own_sandbox = not self._sandbox.is_team_host and not submission.is_relayed
        if is_in_own_sandbox:
            spare_own_localhost(judgement, self._runtime.settings.network)
        await self._check_for_masks(submission, judgement)
        is_lasting = reach.is_lasting(judgement)
        files_at_risk = await weigh_losses(judgement, self._sandbox, self._conversation.id)
        concerns = self._concerns(submission, judgement)
        if self._runtime.thread.kind is ThreadKind.ASIDE and (concerns or judgement.verdict.risk != "read"):
            raise NotAllowedError(f"while the card is open, you may only read ({judgement.verdict.reason}).")
        if concerns and is_in_own_sandbox and self._runtime.settings.ask == "outside" and not approval:
            concerns = await self._beyond_the_sandbox(concerns, judgement)
        verdict = judgement.verdict
        cleared = Cleared(
            tool=self._tool,
            subject=submission.text,
            risk=verdict.risk,
            reason=verdict.reason,
            approval=None,
            is_lasting=is_lasting,
        )
        if concerns or approval:
            scope = await find_scope(submission, judgement, shell, files_at_risk, self._sandbox)
            parts = cards.concerning_parts(concerns, judgement)
            card = cards.Draft(self._tool, thought, submission, part, concerns, parts, scope)
            cleared = _as_approved(cleared, approval, scope) if approval else await self._ask(cleared, card)
        if cleared.risk != "read" and not submission.finding:
            await self.keep_for_undo(reach.reach_of(judgement))
        return cleared

    async def keep_for_undo(self, places: Reach) -> bool:
        """Returns whether `!undo` would cover the sweeps. A step must not fail for want of copies."""
        try:
            return await self._sandbox.keep_for_undo(
                self._task.id, places, self._runtime.thread.kind is ThreadKind.MANUAL
            )
        except SandboxError as error:
            logger.warning("files not kept for undo", cause=str(error))
            return False

    async def clear_if_it_only_reads(self, submission: Submission) -> Cleared | None:
        """Judges by the shell as it was last seen, which saves a call to the host. Returns None in any doubt."""
        shell = self._sandbox.last_shell(self._conversation.id)
        if not shell or shell.gone_folder or stray_masks.has_mask(submission.text):
            return None
        judgement = await judge_with(submission, shell)
        verdict = judgement.verdict
        if verdict.risk != "read" or judgement.wanted or judgement.losses or self._concerns(submission, judgement):
            return None
        return Cleared(
            tool=self._tool,
            subject=submission.text,
            risk=verdict.risk,
            reason=verdict.reason,
            approval=None,
            assumed_shell=shell.stamp,
        )

    async def clear(self, submission: Submission | None, *, thought: str, part: int, terminal: ShellContext) -> None:
        """Checks a line in the terminal, just before its Enter."""
        if cleared := await self.check(submission, thought, part, terminal):
            await self._runtime.log.append(cleared)

    def check_keys(self, keys: str) -> None:
        """Refuses keys that would write a mask in place of a secret. In an editor, no line of theirs is judged."""
        text = keys.replace("\\n", "\n")
        if stray_masks.would_write_a_mask(text, [], [], self._runtime.state.events, self._masker):
            raise NotAllowedError(stray_masks.REFUSAL)

    @property
    def _tool(self) -> str:
        return self._task.calls[0].name

    async def _beyond_the_sandbox(self, concerns: list[Finding], judgement: Judgement) -> list[Finding]:
        is_up_to_undo = any(finding.sweeps for finding in concerns) and not reach.beyond_the_sandbox(concerns, True)
        if not is_up_to_undo or self._runtime.thread.kind is ThreadKind.MANUAL:
            return reach.beyond_the_sandbox(concerns, can_undo_sweeps=False)
        return reach.beyond_the_sandbox(concerns, await self.keep_for_undo(reach.reach_of(judgement, concerns)))

    async def _ask(self, cleared: Cleared, card: cards.Draft) -> Cleared:
        """Returns only if an earlier 🔁 covers the action."""
        cards.refuse_if_denied(card.concerning_parts, self._task)
        if standing := cards.standing_approval_for(card.concerns, self._task):
            return cleared.model_copy(
                update={"standing_approval": standing, "concerns": tuple(sorted(card.concerning_parts))}
            )
        await self._runtime.log.append(card.as_request(self._task, self._runtime.settings, self._masker))
        raise AwaitingApprovalError

    def _approval_for(self, part: int) -> Approval | None:
        """Returns the approval that people have given. Raises `NotAllowedError` if they did not give it."""
        approval = self._task.approval
        if not approval or approval.request.part != part:
            return None
        if approval.decision and approval.decision.outcome != "approved":
            is_manual = self._runtime.thread.kind is ThreadKind.MANUAL
            raise NotAllowedError("denied." if is_manual else cards.explain_denial(approval))
        return approval

    async def _check_folder(self, submission: Submission, judgement: Judgement, shell: ShellContext) -> None:
        """If the thread's folder was deleted, refuses a write, since that would land in the home folder."""
        is_absolute_path = submission.is_path and submission.text.startswith(("/", "~"))
        if submission.finding or is_absolute_path:
            return
        if shell.gone_folder:
            conversation = await self._runtime.services.logs.open(self._conversation)
            await conversation.append(FolderGone(folder=shell.gone_folder, home=shell.folder))
            await self._runtime.log.catch_up()
        if judgement.verdict.risk == "read" and not submission.is_path:
            return
        if shell.gone_folder:
            await self._sandbox.reset_folder(self._conversation.id)
        model_does_not_know = self._task.folder_gone_seq > self._task.seen_through
        if shell.gone_folder or model_does_not_know:
            gone = shell.gone_folder or "the thread's folder"
            raise NotAllowedError(f"{gone} is gone. The next step starts in {shell.folder}, so check its paths first.")

    async def _check_for_masks(self, submission: Submission, judgement: Judgement) -> None:
        text = submission.text if submission.content is None else submission.content
        is_read_only = judgement.verdict.risk == "read" and not _SETS_A_VARIABLE.search(text)
        if is_read_only or not stray_masks.has_mask(text):
            return
        shell = await self._sandbox.inspect(self._conversation.id, list(judgement.changed)[:MAX_FILES])
        kept = [file.text for path, file in shell.files.items() if not judgement.changed[path]]
        replaced = [file.text for path, file in shell.files.items() if judgement.changed[path]]
        events = self._runtime.state.events
        if await asyncio.to_thread(stray_masks.would_write_a_mask, text, kept, replaced, events, self._masker):
            raise NotAllowedError(stray_masks.REFUSAL)

    def _concerns(self, submission: Submission, judgement: Judgement) -> list[Finding]:
        if submission.is_allowed:
            return []
        if submission.always_asks and self._conversation.kind is ThreadKind.CHAT:
            return judgement.findings
        settings = self._runtime.settings
        return policy.concerns(judgement, settings.ask, settings.always_ask, settings.never_ask)


def _as_approved(cleared: Cleared, approval: Approval, scope: ApprovalScope) -> Cleared:
    request = approval.request
    if not scope.matches(request.fingerprint):
        raise NotAllowedError(_HAS_CHANGED)
    verdict = {"risk": request.risk, "reason": request.reason, "concerns": request.concerns}
    return cleared.model_copy(update={**verdict, "approval": approval.id})
