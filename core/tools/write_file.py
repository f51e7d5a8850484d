"""The `write_file` tool, and what it shares with `edit_file`."""

from pydantic import Field

from core.events import ActionEnded
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId, FileChange
from core.risk.submission import Submission
from core.text.escapes import escape_controls
from core.tools.base import Action, Text, ToolContext, Traits

MAX_CHARACTERS = 1_000_000
DIFF_LINES = 40  # A step shows this much of a diff.


class WriteFile(Action):
    """Create or replace a file."""

    name = "write_file"
    traits = Traits(ToolLook("✎ ", "Write this file?", DIFF_LINES), echoes_input=True)

    path: Text = Field(pattern=r"\S", max_length=4096)
    content: str = Field(max_length=MAX_CHARACTERS)

    @property
    def input(self) -> str:
        return self.path

    @property
    def submission(self) -> Submission:
        return Submission(self.path, language="written path", details=self.content, content=self.content)

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        change = await context.sandbox.change_file(action, self.path, None, self.content.encode())
        return result_of(action, change)


def result_of(action: ActionId, change: FileChange) -> ActionEnded:
    return ActionEnded(action=action.seq, ok=change.ok, output=escape_controls(change.diff), status=change.status)
