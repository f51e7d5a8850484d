"""The `share_file` tool, which is also behind `!get`."""

from pydantic import Field

from core.events import ActionEnded
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.text.wording import count
from core.tools.base import Action, Text, ToolContext, Traits, failed


class ShareFile(Action):
    """Upload a file or folder to chat."""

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
        if not context.sharing:
            return failed(action, "stopped, and not shared")
        share = await context.sharing.prepare(action, self.path, takes_folders=True)
        if not share.file:
            return failed(action, f"not shared: {share.problem}")
        status = f"shared{' as a zip' if share.file.is_zipped else ''}, {count(share.size, 'byte')}"
        if share.changes:
            status += f"; in that copy, {share.changes}"
        return ActionEnded(action=action.seq, ok=True, output="", status=status, file=share.file)
