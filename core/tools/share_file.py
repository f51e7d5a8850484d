import asyncio
import posixpath

from pydantic import Field

from core.events import ActionEnded
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.text.masking.files import mask_file
from core.text.wording import count
from core.tools.base import Action, Text, ToolContext
from core.values import SharedFile

MOST_BYTES = 10_000_000  # What any Discord server takes.
_MOST_LISTED = 20


class ShareFile(Action):
    """Upload a file of up to 10 MB from the sandbox to the thread, such as a picture or a report."""

    name = "share_file"

    path: Text = Field(pattern=r"\S", max_length=4096, description="Absolute, or from your current folder.")

    @property
    def input(self) -> str:
        return self.path

    @property
    def submission(self) -> Submission:
        return Submission(self.path, language="path")

    async def perform(self, action: ActionId, means: ToolContext) -> ActionEnded:
        # The outbox uploads a copy, since the next step may change the file before the upload's turn comes.
        copy = await means.sandbox.snapshot_file(action, self.path, MOST_BYTES)
        if not copy.path:
            return ActionEnded(action=action.seq, ok=False, output="", status=f"not shared: {copy.problem}")
        file = SharedFile(name=posixpath.basename(self.path), copy_path=copy.path)
        status = f"shared, {count(copy.size, 'byte')}"
        as_sent = await asyncio.to_thread(mask_file, await means.sandbox.read_file(copy.path), means.masker)
        if as_sent.lines:
            status += f"; in that copy, what looks like a secret was masked on {_listed(as_sent.lines)}"
        return ActionEnded(action=action.seq, ok=True, output="", status=status, file=file)


def _listed(lines: list[int]) -> str:
    more = f" and {len(lines) - _MOST_LISTED:,} more" if len(lines) > _MOST_LISTED else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:_MOST_LISTED]))}{more}"
