"""The `skill` tool."""

from pydantic import Field

from core.errors import SandboxError
from core.events import ActionEnded
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.risk.verdict import Finding
from core.text.cutting import clip
from core.text.wording import listed
from core.tools.base import Action, Text, ToolContext, Traits, failed

_MAX_CHARACTERS = 40_000
_MAX_LISTED = 20


class ReadSkill(Action):
    """Read a skill in full. Do so before a task that it fits, and follow it."""

    name = "skill"
    needs = "skills"
    traits = Traits(ToolLook("📖 ", shows_output=False), can_be_joined=False, only_logs=True, stays_whole=True)

    skill: Text = Field(pattern=r"\S", max_length=200)

    @property
    def input(self) -> str:
        return self.skill

    @property
    def submission(self) -> Submission:
        return Submission(self.skill, finding=Finding("read", "only reads a skill"))

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        skill = context.skills.get(self.skill)
        if not skill:
            status = f"there is no such skill. The skills are: {listed(list(context.skills), _MAX_LISTED) or 'none'}"
            return failed(action, status)
        try:
            data = await context.sandbox.read_file(skill.path)
        except SandboxError as error:
            return failed(action, f"not read: {error}")
        text = context.masker.hide(data[: 8 * _MAX_CHARACTERS].decode(errors="replace"))
        status = f"{'the start of ' if len(text) > _MAX_CHARACTERS else ''}{skill.path}; its files are beside it"
        return ActionEnded(action=action.seq, ok=True, output=clip(text, _MAX_CHARACTERS), status=status)
