"""What the bot says in a thread, before a platform gives it a look."""

from dataclasses import dataclass
from typing import Literal

from core.events import ActionEnded, ActionStarted, ApprovalDecided, ApprovalRequested
from core.terminal.notation import readable
from core.text.cutting import excerpt
from core.text.escapes import escape_controls, reveal_invisible
from core.text.wording import duration

_OUTPUT_LINES = 16
_LEAST_ROOM = 1200  # For output, on any platform.
_LIVE_LINES = 8
FACTS_ON_A_CARD = 600
_SCREEN_LINES = 40  # All of it, and as much of a diff.
_SIGNS = {"run": "$ ", "search": "🔎 ", "write_file": "✎ ", "edit_file": "✎ ", "share_file": "📎 "}
TOKEN_ADVICE = (
    "Revoke it, since it is in this chat's history. To give the channel one, put it in the bot's .env, and its name "
    "under `env` in shellhand.toml."
)
_QUESTIONS = {
    "keys": "Press Enter on this line?",
    "run_code": "Run this code?",
    "write_file": "Write this file?",
    "edit_file": "Make this change?",
    "share_file": "Share this file?",
    "reset": "Reset the sandbox?",
}
_ICONS = {"approved": "✅", "denied": "❌", "expired": "⌛", "withdrawn": "🛑"}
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
    latest: str = ""  # While it runs: the end of its output, and its time so far.
    seconds: float = 0

    @property
    def headline(self) -> str:
        if self.action.tool == "keys":
            return f"⌨ {readable(self.action.input) or '(no keys: wait and look)'}"
        return _SIGNS.get(self.action.tool, "") + escape_controls(self.action.input)

    @property
    def status(self) -> str:
        if self.result:
            return f"{'✓' if self.result.ok else '✗'} {self.result.status}"
        return f"⏳ running for {duration(self.seconds)}" if self.seconds else "⏳ running"

    def output(self, size: int) -> str:
        if not self.result:
            return excerpt("\n".join(self.latest.splitlines()[-_LIVE_LINES:]), lines=_LIVE_LINES, size=size)
        lines = _SCREEN_LINES if self.action.tool in ("keys", "write_file", "edit_file") else _OUTPUT_LINES
        return excerpt(self.result.output, lines=lines, size=size, hidden_lines=self.result.hidden_lines)


def is_cut_short(result: ActionEnded) -> bool:
    """Whether a step might not show all of this output."""
    return excerpt(result.output, lines=_OUTPUT_LINES, size=_LEAST_ROOM) != result.output.rstrip("\n")


@dataclass(frozen=True)
class Answer:
    markdown: str
    title: str | None  # Only the first piece of a long one has it,
    footer: str | None = None  # and only the last has this.

    def in_pieces(self, pieces: list[str]) -> list["Answer"]:
        return [
            Answer(piece, None if index else self.title, self.footer if index == len(pieces) - 1 else None)
            for index, piece in enumerate(pieces)
        ]


@dataclass(frozen=True)
class Note:
    """Plain text."""

    kind: Literal["info", "stopped", "failed"]
    text: str

    @property
    def icon(self) -> str:
        return {"info": "", "stopped": "🛑 ", "failed": "⚠️ "}[self.kind]


@dataclass(frozen=True)
class Card:
    request: ApprovalRequested
    decision: ApprovalDecided | None = None

    @property
    def command(self) -> str:
        return reveal_invisible(self.request.subject)

    @property
    def title(self) -> str:
        if self.decision:
            return _OUTCOMES[self.decision.outcome]
        return _QUESTIONS.get(self.request.tool, "Run this?")

    @property
    def icon(self) -> str:
        return _ICONS[self.decision.outcome] if self.decision else "✋"

    @property
    def whole_command_note(self) -> str:
        return f"This may be only its start. All {len(self.command):,} characters are above."

    def unnamed(self, vouched_for: str) -> str:
        """Who may approve, where no one is named."""
        return vouched_for if self.request.approvers is None else "nobody, since the list of approvers is empty"

    @property
    def how(self) -> str:
        needed = f"It takes {self.request.needed} different people. " if self.request.needed > 1 else ""
        wait = duration((self.request.expires_at - self.request.at).total_seconds())
        return f"{needed}✅ approves and ❌ denies, within {wait}."

    @property
    def facts(self) -> str:
        request = self.request
        typed = f" (typed into {request.typed_into})" if request.typed_into else ""
        lines = [f"Why it asks: {request.reason}", f"Sandbox: {request.sandbox}{typed}"]
        lines += [f"Folder: {request.folder}"] if request.folder and not typed else []
        lines += [f"Repository: {repository}" for repository in request.repositories]
        lines += [f"Variable: {variable}" for variable in request.variables]
        return "\n".join(reveal_invisible(line).replace("\n", "⟨U+000A⟩") for line in lines)

    @property
    def in_full(self) -> str:
        """For a file beside a card that has no room for it all."""
        return f"{self.command}\n\n{self.facts}" if len(self.facts) > FACTS_ON_A_CARD else self.command

    @property
    def facts_that_fit(self) -> str:
        if len(self.facts) <= FACTS_ON_A_CARD:
            return self.facts
        return f"{self.facts[: FACTS_ON_A_CARD - 30]}…\nThe rest is above."


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class File:
    name: str
    data: bytes


Post = Step | Answer | Note | Card | Code | File
Progress = Literal["working", "done", "failed", "stopped"]
