"""The `run` tool."""

import asyncio
import math
import re

from pydantic import Field

from core.events import ActionEnded
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId, CommandResult, TruncatedOutput
from core.risk.submission import Submission
from core.text.escapes import plain_text
from core.text.wording import count
from core.tools.base import UNKNOWN_OUTCOME, Action, Text, ToolContext, Traits
from core.tools.pipelines import failed_parts
from core.values import SharedFile

_WAIT_SECONDS = 60
_MAX_ATTACHED_BYTES = 9_900_000  # With its head and its tail, every chat takes such an output.
_CHANGES_THE_SHELL = re.compile(r"(?:^|[\s;&|])(?:cd|pushd|export|source)\s")
_UTF_16 = re.compile(r"\A\ufffd\ufffd.{0,200}\0|\r\0\n|(?:[ -~]\0){8}", re.DOTALL)


class Run(Action):
    """Run bash; no stdin or terminal. Folder and variables carry over. After a minute it becomes a job."""

    name = "run"
    aliases = ("shell", "bash")
    syntax = "shell"
    traits = Traits(ToolLook("$ "), checks_shell=True, can_be_hurried=True, has_live_output=True)

    command: Text = Field(pattern=r"\S")
    timeout: float | None = Field(None, gt=0, le=86400, description="Seconds until killed")
    background: bool = False

    @property
    def input(self) -> str:
        return self.command

    @property
    def submission(self) -> Submission:
        return Submission(self.command)

    @property
    def deadline(self) -> float | None:
        return self.timeout

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        job_after = self._seconds_until_job()
        result = await context.sandbox.run(
            action,
            self.command,
            self.timeout,
            context.is_read_only,
            context.assumed_shell,
            job_after=None if action.task.parent else job_after,  # No agent could hear of a manual command's job.
        )
        output = _output_of(result)
        return ActionEnded(
            action=action.seq,
            ok=result.status == 0 or result.job is not None,
            began_job=result.job,
            output=output,
            status=await self._status(result, output),
            hidden_lines=result.cut.lines - 1 if result.cut else 0,
            file=_whole_output(result.cut) if context.is_manual else None,
        )

    def _seconds_until_job(self) -> float:
        """With a timeout, the model has chosen to wait, so only a person's message makes the command a job."""
        if self.background:
            return 0
        return math.inf if self.timeout else _WAIT_SECONDS

    async def _status(self, result: CommandResult, output: str) -> str:
        remarks = [self._ending(result)]
        if result.cut:
            remarks.append(_where_it_is_saved(result.cut))
        if _UTF_16.search(result.head):
            remarks.append("the output looks like UTF-16, which `iconv -f UTF-16 -t UTF-8` makes readable")
        if result.pipelines:
            remarks += await asyncio.to_thread(failed_parts, self.command, result.pipelines, output)
        if result.stays_in and result.ending != "stopped" and _CHANGES_THE_SHELL.search(self.command):
            # Otherwise the next command would be written for a folder that it does not run in.
            remarks.append(f"its folder and variables were not kept, so the next command starts in {result.stays_in}")
        return "; ".join([*remarks, *result.incidents])

    def _ending(self, result: CommandResult) -> str:
        match result.ending:
            case "exited":
                return f"exit {result.status}"
            case "timed_out":
                exceptions = f", except {', '.join(result.survivors)}" if result.survivors else ""
                return f"timed out after {self.timeout:g} s; it and all it started were killed{exceptions}"
            case "went_on":
                return f"still running, as job {result.job}; its end is reported by itself, also after the answer"
            case "too_many_jobs":
                return "not run: this channel has its limit of jobs. Wait for one, or end one"
            case "stopped":
                return "stopped"
            case "unknown":
                return UNKNOWN_OUTCOME
            case "shell_changed":
                return "not run: the thread's folder or variables had just changed. If it is still right, run it again"


def _output_of(result: CommandResult) -> str:
    head = plain_text(result.head)
    if not result.cut:
        return head
    gap = f"[{count(result.cut.lines, 'line')} ({count(result.cut.size, 'byte')}) left out]"
    return "\n".join([head.removesuffix("\n"), gap, plain_text(result.cut.tail)])


def _whole_output(cut: TruncatedOutput | None) -> SharedFile | None:
    """A person who runs a command gets all of a long output as a file, if a chat takes a file of that size."""
    if cut and cut.path and cut.size < _MAX_ATTACHED_BYTES:
        return SharedFile(name="output.txt", copy_path=cut.path, is_output=True)
    return None


def _where_it_is_saved(cut: TruncatedOutput) -> str:
    if not cut.path:
        return "there was no room to save the whole output"
    part = "whole" if cut.saved_whole else "first part of the"
    return f"the {part} output is in {cut.path}"
