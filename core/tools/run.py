import asyncio
import re

from pydantic import Field

from core.events import ActionEnded
from core.ports.sandbox import ActionId, CommandResult, TruncatedOutput
from core.risk.submission import Submission
from core.text.escapes import plain_text
from core.text.wording import count
from core.tools.base import Action, Text, ToolContext
from core.tools.pipelines import failed_parts
from core.tools.share_file import MOST_BYTES
from core.values import SharedFile

UNKNOWN_OUTCOME = "interrupted, so its outcome is unknown; it was not run again"
_CHANGES_THE_SHELL = re.compile(r"(?:^|[\s;&|])(?:cd|pushd|export|source)\s")


class Run(Action):
    """Run bash in the sandbox, with no stdin and no terminal. Returns the output and the exit status.

    The folder and exported variables carry over to your next command. A job started with & keeps running.
    """

    name = "run"
    aliases = ("shell", "bash")
    syntax = "shell"

    command: Text = Field(pattern=r"\S", description="The bash to run. It may have several lines.")
    timeout: float = Field(120, gt=0, le=86400, description="Seconds until it and all it started are killed.")

    @property
    def input(self) -> str:
        return self.command

    @property
    def submission(self) -> Submission:
        return Submission(self.command)

    async def perform(self, action: ActionId, means: ToolContext) -> ActionEnded:
        result = await means.sandbox.run(action, self.command, self.timeout, means.is_read_only)
        output, status, cut = plain_text(result.head), self._status(result), result.cut
        if cut:
            gap = f"[{count(cut.lines, 'line')} ({count(cut.size, 'byte')}) left out]"
            output = "\n".join([output.removesuffix("\n"), gap, plain_text(cut.tail)])
            status += f"; {_whereabouts(cut)}"
        failures = (
            await asyncio.to_thread(failed_parts, self.command, result.pipelines, output) if result.pipelines else []
        )
        status = "; ".join([status, *failures, *self._what_was_not_kept(result), *result.incidents])
        hidden_lines = cut.lines - 1 if cut else 0
        is_wanted_whole = action.task.parent and cut and cut.size < MOST_BYTES * 0.99  # A person ran it.
        file = SharedFile(name="output.txt", copy_path=cut.path) if is_wanted_whole and cut and cut.path else None
        return ActionEnded(
            action=action.seq, ok=result.status == 0, output=output, status=status, hidden_lines=hidden_lines, file=file
        )

    def _status(self, result: CommandResult) -> str:
        match result.ending:
            case "exited":
                return f"exit {result.status}"
            case "timed_out":
                exceptions = f", except {', '.join(result.survivors)}" if result.survivors else ""
                return f"timed out after {self.timeout:g} s; it and all it started were killed{exceptions}"
            case "stopped":
                return "stopped"
            case "unknown":
                return UNKNOWN_OUTCOME

    def _what_was_not_kept(self, result: CommandResult) -> list[str]:
        """Or the next command would be written for a folder that it does not run in."""
        if result.stays_in and result.ending != "stopped" and _CHANGES_THE_SHELL.search(self.command):
            return [f"its folder and variables were not kept, so the next command starts in {result.stays_in}"]
        return []


def _whereabouts(cut: TruncatedOutput) -> str:
    if not cut.path:
        return "there was no room to save the whole output"
    return f"the {'whole' if cut.saved_whole else 'first part of the'} output is in {cut.path}"
