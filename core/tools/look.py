"""The `run` tool of an aside."""

from core.events import ActionEnded
from core.ports.sandbox import ActionId
from core.tools.base import ToolContext
from core.tools.run import Run


class Look(Run):
    """Run bash that only reads, with no stdin or terminal."""

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        # The shell is the conversation's. A `cd` or a variable that outlasted this would void the card's approval.
        return await Run(command=f"(\n{self.command}\n)", timeout=self.timeout).perform(action, context)
