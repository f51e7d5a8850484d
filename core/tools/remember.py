"""The `remember` tool."""

from typing import Self

from pydantic import Field, PrivateAttr

from core.events import ActionEnded, Event, Learned, Message
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.risk.verdict import Finding
from core.store.notes import MAX_AGENTS_NOTES
from core.tools.base import Action, Text, ToolContext, Traits

_KEPT = f"kept, as one of the agent's latest {MAX_AGENTS_NOTES} notes; !forget drops it"


class Remember(Action):
    """Keep a lasting fact for this channel's later tasks."""

    name = "remember"
    needs = "chat"
    traits = Traits(ToolLook("📝 ", "Keep this note?"), needs_sandbox=False, can_be_joined=False, only_logs=True)

    note: Text = Field(pattern=r"\S", max_length=300)

    _is_unattended: bool = PrivateAttr(False)

    def for_question(self, question: Message) -> Self:
        self._is_unattended = question.origin is not None
        return self

    @property
    def input(self) -> str:
        return " ".join(self.note.split())

    @property
    def submission(self) -> Submission:
        if not self._is_unattended:
            return Submission(self.input, finding=Finding("read", "only keeps a note"))
        reason = "no person has started this task, and every later task in this channel would read the note"
        return Submission(self.input, finding=Finding("risky", reason, (self.input,)), always_asks=True)

    @property
    def is_channel_wide(self) -> bool:
        return True

    def events(self) -> list[Event]:
        return [Learned(note=self.input)]

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        return ActionEnded(action=action.seq, ok=True, output="", status=_KEPT)
