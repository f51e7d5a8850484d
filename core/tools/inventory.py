"""The action behind `!tools`. The model does not have this tool."""

from core.events import ActionEnded
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.risk.verdict import Finding
from core.tools.base import Action, ToolContext, Traits


class Inventory(Action):
    """List the agent's tools and skills."""

    name = "tools"
    traits = Traits(ToolLook(output_lines=40), needs_sandbox=False, can_be_joined=False)

    @property
    def input(self) -> str:
        return "!tools"

    @property
    def submission(self) -> Submission:
        return Submission(self.input, finding=Finding("read", "only looks"))

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        assert context.take_inventory
        output = "\n".join(await context.take_inventory())
        return ActionEnded(action=action.seq, ok=True, output=output, status="`shellhand doctor` says more")
