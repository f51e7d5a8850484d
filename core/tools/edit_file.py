from pydantic import Field

from core.events import ActionEnded
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.text.masking.masker import MASK
from core.tools.base import Action, Text, ToolContext
from core.tools.write_file import MOST_CHARACTERS, result_of


class EditFile(Action):
    """Replace one exact piece of a file, and return the diff."""

    name = "edit_file"

    path: Text = Field(pattern=r"\S", max_length=4096, description="Absolute, or from your current folder.")
    old: str = Field(min_length=1, max_length=MOST_CHARACTERS, description="It must be in the file exactly once.")
    new: str = Field(max_length=MOST_CHARACTERS)

    @property
    def input(self) -> str:
        return self.path

    @property
    def submission(self) -> Submission:
        lines = [sign + line for sign, text in (("-", self.old), ("+", self.new)) for line in text.split("\n")]
        # If a mask in `new` is in `old` as well, the edit succeeds only where the file really holds that word.
        content = self.new if self.new.count(MASK) > self.old.count(MASK) else ""
        return Submission(self.path, language="edited path", details="\n".join(lines), content=content)

    async def perform(self, action: ActionId, means: ToolContext) -> ActionEnded:
        return result_of(
            action, await means.sandbox.change_file(action, self.path, self.old.encode(), self.new.encode())
        )
