from core.events import ActionEnded
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.tools.base import Action, ToolContext


class Reset(Action):
    """`!reset`. The model does not have this one."""

    name = "reset"
    can_be_joined = False
    needs_sandbox = False  # It is how a broken one is mended.

    @property
    def input(self) -> str:
        return "!reset"

    @property
    def submission(self) -> Submission:
        reason = "it ends the sandbox's programs and deletes its files; on a team's own host, only shellhand's state"
        return Submission(self.input, language="reset", doubt=reason)

    async def perform(self, action: ActionId, means: ToolContext) -> ActionEnded:
        is_fresh = await means.sandbox.reset()
        status = "the sandbox was reset, and is fresh" if is_fresh else "shellhand's state on the host was reset"
        return ActionEnded(action=action.seq, ok=True, output="", status=status)
