"""What the bot says in a thread, before a platform gives it a look."""

from dataclasses import dataclass
from typing import Literal

from core.events import ActionEnded, ActionStarted
from core.text import excerpt, without_controls

_OUTPUT_LINES = 16
_SCREEN_LINES = 40  # All of it.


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


Post = Step | Answer | Note
Progress = Literal["working", "done", "failed", "stopped"]
