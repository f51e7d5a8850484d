"""The `run` tool of an aside."""

from pydantic import Field

from core.events import ActionEnded
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.tools.base import Action, Text, ToolContext, Traits
from core.tools.run import Run

_TIMEOUT_SECONDS = 120


class Look(Action):
    """Run bash that only reads, with no stdin or terminal."""

    name = Run.name
    aliases = Run.aliases
    syntax = Run.syntax
    traits = Traits(ToolLook("$ "))

    command: Text = Field(pattern=r"\S")

    @property
    def input(self) -> str:
        return self.command

    @property
    def submission(self) -> Submission:
        return Submission(self.command)

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        # The shell is the conversation's. A `cd` or a variable that outlasted this would void the card's approval.
        return await Run(command=f"(\n{self.command}\n)", timeout=_TIMEOUT_SECONDS).perform(action, context)
