"""The `job` tool."""

from pydantic import Field

from core.events import ActionEnded
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.risk.verdict import Finding
from core.text.escapes import plain_text
from core.text.wording import count
from core.tools.base import Action, ToolContext, Traits


class Job(Action):
    """Wait for a job's new output, or end it."""

    name = "job"
    traits = Traits(can_be_hurried=True)

    number: int = Field(ge=1, le=10**9)
    wait: float = Field(60, ge=0, le=3600, description="Seconds")
    end: bool = False

    @property
    def input(self) -> str:
        return f"{'End' if self.end else 'Wait for'} job {self.number}"

    @property
    def submission(self) -> Submission:
        finding = Finding("write", "ends one of the thread's jobs") if self.end else Finding("read", "only waits")
        return Submission(self.input, finding=finding)

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        sandbox = context.sandbox
        survivors: list[str] = []
        if self.end and (await sandbox.check_job(action.task.thread, self.number)).ending == "running":
            survivors += (await sandbox.kill(self.number)).survivors
        report = await sandbox.await_job(action, self.number, 0 if self.end else self.wait)
        remarks = [f"job {self.number} {report.outcome}"]
        if report.ending == "unknown":
            remarks.append("or it is no job of this thread's")
        if survivors:
            remarks.append(f"these could not be killed: {', '.join(survivors)}")
        if report.saved_at:
            remarks.append(f"its output is in {report.saved_at}")
        gap = f"[{count(report.skipped_bytes, 'byte')} left out]\n" if report.skipped_bytes > 0 else ""
        return ActionEnded(
            action=action.seq,
            ok=report.ending == "running" or report.status == 0 or (self.end and report.ending == "stopped"),
            output=gap + plain_text(report.output),
            status="; ".join(remarks),
            ended_job=None if report.ending == "running" else self.number,
        )
