"""The action behind `!reset`. The model does not have this tool."""

from core.events import ActionEnded
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.risk.verdict import Finding
from core.tools.base import Action, ToolContext, Traits


class Reset(Action):
    """Replace the sandbox with a fresh one."""

    name = "reset"
    # A reset is how a broken sandbox is mended, so it must not wait for a working one.
    traits = Traits(ToolLook(card_question="Reset the sandbox?"), needs_sandbox=False, can_be_joined=False)

    @property
    def input(self) -> str:
        return "!reset"

    @property
    def submission(self) -> Submission:
        reason = "it ends the sandbox's programs and deletes its files; on a team's own host, only shellhand's state"
        # The files are the whole team's, so no setting lets one person delete them unasked.
        return Submission(self.input, finding=Finding("risky", reason, (self.input,)), always_asks=True)

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        is_fresh = await context.sandbox.reset()
        status = "the sandbox was reset, and is fresh" if is_fresh else "shellhand's state on the host was reset"
        return ActionEnded(action=action.seq, ok=True, output="", status=status)
