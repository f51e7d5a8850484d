"""The `view` tool."""

from pydantic import Field

from core.errors import PictureError
from core.events import ActionEnded
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.tools.base import Action, Text, ToolContext, Traits, failed

_MAX_BYTES = 16_000_000


class View(Action):
    """See a picture, or ten PDF pages."""

    name = "view"
    needs = "eyes"
    traits = Traits(ToolLook("👁 ", "Show the model this file?"))

    path: Text = Field(pattern=r"\S", max_length=4096)
    first_page: int = Field(1, ge=1, le=1_000_000)

    @property
    def input(self) -> str:
        return self.path

    @property
    def submission(self) -> Submission:
        return Submission(self.path, language="path")

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        copy = await context.sandbox.snapshot_file(action, self.path, _MAX_BYTES)
        if not copy.path:
            return failed(action, f"not shown: {copy.problem}")
        try:
            visual = await context.gallery.add(await context.sandbox.read_file(copy.path), self.first_page)
        except PictureError as error:
            return failed(action, f"not shown: {error}")
        return ActionEnded(action=action.seq, ok=True, output="", status=visual.caption, visual=visual)
