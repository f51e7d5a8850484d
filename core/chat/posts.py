"""What the bot says in a thread, before a platform gives it a look."""

from dataclasses import dataclass
from typing import Literal

from core.events import ActionEnded, ActionStarted, ApprovalDecided, ApprovalRequested
from core.text import excerpt, revealed, without_controls

_OUTPUT_LINES = 16
_SCREEN_LINES = 40  # All of it.
_OUTCOMES = {
    "approved": "Approved",
    "denied": "Denied",
    "expired": "Denied: it expired before it was approved",
    "withdrawn": "Withdrawn",
}


@dataclass(frozen=True)
class Step:
    action: ActionStarted
    result: ActionEnded | None

    @property
    def headline(self) -> str:
        if self.action.tool == "keys":
            return "⌨ " + (without_controls(self.action.input).replace("\n", "\\n") or "(no keys: wait and look)")
        return f"$ {without_controls(self.action.input)}"

    def output(self, size: int) -> str:
        if not self.result:
            return ""
        lines = _SCREEN_LINES if self.action.tool == "keys" else _OUTPUT_LINES
        return excerpt(self.result.output, lines=lines, size=size, hidden_lines=self.result.hidden_lines)


@dataclass(frozen=True)
class Answer:
    markdown: str
    title: str | None  # Only the first piece of a long one has it.


@dataclass(frozen=True)
class Note:
    """Plain text."""

    kind: Literal["info", "stopped", "failed"]
    text: str


@dataclass(frozen=True)
class Card:
    request: ApprovalRequested
    decision: ApprovalDecided | None = None

    @property
    def command(self) -> str:
        return revealed(self.request.subject)

    @property
    def title(self) -> str:
        if self.decision:
            return _OUTCOMES[self.decision.outcome]
        return "Press Enter on this line?" if self.request.tool == "keys" else "Run this?"

    @property
    def facts(self) -> str:
        typed = f" (typed into {revealed(self.request.typed_into)})" if self.request.typed_into else ""
        return f"Why it asks: {revealed(self.request.reason)}\nSandbox: {self.request.sandbox}{typed}"


@dataclass(frozen=True)
class Code:
    text: str


Post = Step | Answer | Note | Card | Code
Progress = Literal["working", "done", "failed", "stopped"]
