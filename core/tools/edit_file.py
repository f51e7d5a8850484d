"""The `edit_file` tool."""

from pydantic import Field

from core.events import ActionEnded
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.text.masking.masker import MASK
from core.tools.base import Action, Text, ToolContext, Traits
from core.tools.write_file import DIFF_LINES, MAX_CHARACTERS, result_of


class EditFile(Action):
    """Replace `old`, which must occur exactly once."""

    name = "edit_file"
    traits = Traits(ToolLook("✎ ", "Make this change?", DIFF_LINES))

    path: Text = Field(pattern=r"\S", max_length=4096)
    old: str = Field(min_length=1, max_length=MAX_CHARACTERS)
    new: str = Field(max_length=MAX_CHARACTERS)

    @property
    def input(self) -> str:
        return self.path

    @property
    def submission(self) -> Submission:
        removed = [f"-{line}" for line in self.old.split("\n")]
        added = [f"+{line}" for line in self.new.split("\n")]
        # If a mask in `new` is in `old` as well, the edit succeeds only where the file really holds that word.
        content = self.new if self.new.count(MASK) > self.old.count(MASK) else ""
        return Submission(self.path, language="edited path", details="\n".join(removed + added), content=content)

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        change = await context.sandbox.change_file(action, self.path, self.old.encode(), self.new.encode())
        return result_of(action, change)
