"""The actions behind `!ps` and `!kill`. The model does not have these tools."""

from dataclasses import replace

from core.events import ActionEnded
from core.ports.jobs import Running
from core.ports.sandbox import ActionId, Sandbox
from core.risk.submission import Submission
from core.risk.verdict import Finding
from core.text.cutting import one_line
from core.text.escapes import escape_controls
from core.text.masking.masker import Masker
from core.text.wording import count
from core.tools.base import Action, ToolContext, Traits, failed

_MAX_COMMAND_LENGTH = 120


def describe_running(running: Running, masker: Masker) -> str:
    command = masker.hide(running.command)  # A secret that had been cut in two would not be found.
    return f"{'job' if running.is_job else 'process'} {running.number}: {_one_line(command)}"


class Ps(Action):
    """List what tasks have left running."""

    name = "ps"
    traits = Traits(can_be_joined=False)

    hidden: list[str]  # The commands of the threads with these ids are not shown.

    @property
    def input(self) -> str:
        return "!ps"

    @property
    def submission(self) -> Submission:
        return Submission(self.input, finding=Finding("read", "only looks"))

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        running = await self._visible_in(context.sandbox)
        status = f"{len(running)} running. !kill NUMBER ends one" if running else "no task has left anything running"
        output = "\n".join(describe_running(each, context.masker) for each in running)
        return ActionEnded(action=action.seq, ok=True, output=output, status=status)

    async def _visible_in(self, sandbox: Sandbox) -> list[Running]:
        return [
            replace(each, command="(of a private thread)") if each.thread_id in self.hidden else each
            for each in await sandbox.list_running(None)
        ]


class Kill(Ps):
    """End one of the things that tasks have left running."""

    name = "kill"

    number: int

    @property
    def input(self) -> str:
        return f"!kill {self.number}"

    @property
    def submission(self) -> Submission:
        return Submission(self.input, finding=Finding("write", "ends what a task left running", (self.input,)))

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        victim = next((each for each in await self._visible_in(context.sandbox) if each.number == self.number), None)
        if not victim:
            status = f"nothing with the number {self.number} is running. !ps lists what is"
            return failed(action, status)
        report = await context.sandbox.kill(self.number)
        status = f"ended {count(len(report.ended), 'process')}"
        if report.survivors:
            status += f", but {len(report.survivors)} could not be killed"
        output = describe_running(victim, context.masker)
        return ActionEnded(action=action.seq, ok=not report.survivors, output=output, status=status)


def _one_line(command: str) -> str:
    return one_line(escape_controls(command), _MAX_COMMAND_LENGTH)
