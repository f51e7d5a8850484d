"""The `share_file` tool."""

import asyncio
import posixpath

from pydantic import Field

from core.events import ActionEnded
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.text.masking.files import mask_file
from core.text.wording import count
from core.tools.base import Action, Text, ToolContext, Traits
from core.values import SharedFile

MAX_BYTES = 10_000_000  # Every Discord server takes this much.
_MAX_LINES_NAMED = 20


class ShareFile(Action):
    """Upload a file of up to 10 MB to the thread."""

    name = "share_file"
    traits = Traits(ToolLook("📎 ", "Share this file?"))

    path: Text = Field(pattern=r"\S", max_length=4096)

    @property
    def input(self) -> str:
        return self.path

    @property
    def submission(self) -> Submission:
        return Submission(self.path, language="path")

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        # The outbox uploads a copy, since the next step may change the file before the upload's turn comes.
        copy = await context.sandbox.snapshot_file(action, self.path, MAX_BYTES)
        if not copy.path:
            return ActionEnded(action=action.seq, ok=False, output="", status=f"not shared: {copy.problem}")
        file = SharedFile(name=posixpath.basename(self.path), copy_path=copy.path)
        status = f"shared, {count(copy.size, 'byte')}"
        data = await context.sandbox.read_file(copy.path)
        as_sent = await asyncio.to_thread(mask_file, data, context.masker)
        if as_sent.lines:
            status += f"; in that copy, {describe_masks(as_sent.lines)}"
        return ActionEnded(action=action.seq, ok=True, output="", status=status, file=file)


def describe_masks(lines: list[int]) -> str:
    return f"what looks like a secret was masked on {_name_lines(lines)}"


def _name_lines(lines: list[int]) -> str:
    noun = "lines" if len(lines) > 1 else "line"
    named = ", ".join(str(line) for line in lines[:_MAX_LINES_NAMED])
    unnamed = len(lines) - _MAX_LINES_NAMED
    return f"{noun} {named} and {unnamed:,} more" if unnamed > 0 else f"{noun} {named}"
